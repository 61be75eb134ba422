// Control characters can drive a terminal; format characters can hide or reorder what an approver reads.
export const UNSAFE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Outside text on one line, with every invisible character made visible. */
export function safe(text: string): string {
  return text.replace(UNSAFE, (char) => (char === '\n' ? '\\n' : `\\u{${char.codePointAt(0)?.toString(16)}}`));
}

/** Outside prose, which keeps its lines and tabs. Unless it is `exact`, also the joiners that some scripts and emoji need. */
export function safeLines(text: string, exact = false): string {
  const kept = exact ? '\n\t' : '\n\t\u200c\u200d\ufe0f';
  return text.replaceAll('\r\n', '\n').replace(UNSAFE, (char) => (kept.includes(char) ? char : safe(char)));
}
