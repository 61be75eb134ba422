/** The HTTP status of each error code. Callers branch on the code. */
export const errorStatus = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  erased: 410,
  too_large: 413,
  key_reused: 422,
  rate_limited: 429,
  setup: 500,
  tampered: 500,
  internal: 500,
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof errorStatus;

/** An expected refusal. Its message names the cause and the fix, and is fit to show. */
export class LedgerunError extends Error {
  override readonly name = 'LedgerunError';
  /** For `rate_limited`: the seconds to wait. */
  declare retryAfter?: number;

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

// A config may load a second copy of this package, so errors are matched by tag and not by class.
const toolErrorTag = Symbol.for('ledgerun.ToolError');

export interface ToolErrorOptions extends ErrorOptions {
  /** Try again, as after a rate limit, before the model is told. */
  retry?: boolean;
  /** The least time to wait before that retry. */
  retryAfterMs?: number;
  /** The vendor's HTTP status. It picks the error's category, and marks a 409 for a key in progress. */
  status?: number;
}

/** Thrown by a tool to say that the call definitely had no effect. The model reads the message. */
export class ToolError extends Error {
  override readonly name = 'ToolError';
  readonly [toolErrorTag] = true;
  readonly retry: boolean;
  readonly retryAfterMs: number | undefined;
  readonly status: number | undefined;

  constructor(message: string, options: ToolErrorOptions = {}) {
    super(message, options);
    this.retry = options.retry ?? options.retryAfterMs !== undefined;
    this.retryAfterMs = options.retryAfterMs;
    this.status = options.status;
  }
}

export function isToolError(error: unknown): error is ToolError {
  return typeof error === 'object' && error !== null && toolErrorTag in error;
}

export function isLedgerunError(error: unknown): error is LedgerunError {
  return (error as Error | undefined)?.name === 'LedgerunError';
}

/** The message of anything thrown. */
export function messageOf(error: unknown): string {
  if (typeof error !== 'object' || error === null) return String(error);
  const { message, code, name } = error as Record<string, unknown>;
  return [message, code, name].find((text): text is string => typeof text === 'string' && text !== '') ?? 'Error';
}

/** The fix for a certificate that Node does not trust, if that is the error. */
export function trustFix(error: unknown): string | undefined {
  const isUntrusted = /SELF_SIGNED_CERT|UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)/.test(String(Object(error).code));
  return isUntrusted ? "Set NODE_EXTRA_CA_CERTS to the file of its authority's certificate." : undefined;
}

/** For where content may go. Our own message is kept free of it, and its cause need not be. */
export function withCause(error: unknown): string {
  return isLedgerunError(error) && error.cause ? `${error.message} (${messageOf(error.cause)})` : messageOf(error);
}

/** Where an error was thrown, without its message, which may hold content. */
export function framesOf(error: unknown): string {
  if (!(error instanceof Error)) return typeof error;
  return [error.name, ...(error.stack?.replace(error.message, '').match(/^ +at .*/gm) ?? [])].join('\n');
}
