type Write = (fields: Record<string, unknown>, message: string) => void;

/** The part of pino that we use. Fields are ids and figures, never content. */
export interface Log {
  debug: Write;
  info: Write;
  warn: Write;
  error: Write;
}
