import { isUtf8 } from 'node:buffer';
import { createTwoFilesPatch } from 'diff';
import { cut, sortedKeys } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import { sha256 } from '../../trail/keys/crypto.js';
import { scrubText } from '../gate/scrub.js';

/** A target's state, so that it can be compared, shown and given back. */
export interface State {
  kind: 'absent' | 'text' | 'bytes' | 'json';
  bytes: Buffer;
  /** Null if the target does not exist. */
  sha256: string | null;
  /** Set if the bytes would not give the value back, as with a date or a set. */
  isLossy?: boolean;
}

export interface KeptState {
  kind: State['kind'];
  base64: string;
}

const DIFF_BYTES = 2 ** 21;
const DIFF_EDITS = 1000;

/** Nothing, if it was not observed. */
export function stateOf(value: unknown): State | undefined {
  if (value === undefined) return undefined;
  if (value === null) return { kind: 'absent', bytes: Buffer.alloc(0), sha256: null };
  const kind = typeof value === 'string' ? 'text' : value instanceof Uint8Array ? 'bytes' : 'json';
  const bytes = Buffer.from(kind === 'json' ? `${JSON.stringify(value, sortedKeys, 2)}\n` : (value as string));
  return { kind, bytes, sha256: sha256(bytes), isLossy: kind !== 'bytes' && !survivesJson(value) };
}

function survivesJson(value: unknown): boolean {
  if (typeof value === 'string') return value.isWellFormed();
  if (typeof value !== 'object' || !value)
    return typeof value === 'number' ? Number.isFinite(value) : typeof value !== 'function';
  return (
    [null, Object.prototype, Array.prototype].includes(Object.getPrototypeOf(value)) &&
    Object.values(value).every(survivesJson)
  );
}

/** Nothing, if it is too large, lossy or holds a secret. Giving back less than all of it would damage the target. */
export function keep({ kind, bytes, isLossy }: State): KeptState | undefined {
  if (isLossy || bytes.length > limits.stateBytes) return undefined;
  const text = bytes.toString('latin1');
  return scrubText(text) === text ? { kind, base64: bytes.toString('base64') } : undefined;
}

export function restore({ kind, base64 }: KeptState): unknown {
  const bytes = Buffer.from(base64, 'base64');
  if (kind === 'absent') return null;
  return kind === 'bytes' ? bytes : kind === 'text' ? bytes.toString() : JSON.parse(bytes.toString());
}

export function isText(bytes: Buffer): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}

/** A unified diff, where both are text and it is small. */
export function diffOf(before: State | undefined, after: State | undefined): string | null {
  const isShown = (state: State | undefined): state is State =>
    state !== undefined && state.bytes.length <= DIFF_BYTES && isText(state.bytes);
  if (!isShown(before) || !isShown(after)) return null;
  // Before the diff, which could cut a secret of several lines in two.
  const [from, to] = [before, after].map(({ bytes }) => scrubText(bytes.toString())) as [string, string];
  const patch = createTwoFilesPatch('', '', from, to, '', '', { maxEditLength: DIFF_EDITS, context: 3 });
  const start = patch?.indexOf('\n@@') ?? -1;
  return patch && start >= 0 ? cut(patch.slice(start + 1).trimEnd(), limits.previewChars / 2) : null;
}
