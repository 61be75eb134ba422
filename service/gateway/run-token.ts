import type { Keyring } from '../../trail/keys/keyring.js';

/** What a launched process holds in place of every secret. With `credential`, it also says where requests go. */
export interface RunToken {
  runId: string;
  credential?: string;
}

const FORM = /ledgerun\.(run_[0-9A-Z]{26})\.([\w-]*)\.(\w+)\.([0-9a-f]{64})/;

export function mintRunToken(keyring: Keyring, { runId, credential = '' }: RunToken): string {
  return `ledgerun.${runId}.${credential}.${keyring.mac('run token', `${runId}.${credential}`).replace(':', '.')}`;
}

export function holdsRunToken(text: string): boolean {
  return FORM.test(text);
}

/** Finds the token anywhere in `text`, since each vendor's SDK wraps its key in its own way. */
export function readRunToken(keyring: Keyring, text: string): RunToken | undefined {
  const [, runId, credential, keyId, mac] = FORM.exec(text) ?? [];
  if (!runId || !keyring.hasMac('run token', `${runId}.${credential}`, `${keyId}:${mac}`)) return undefined;
  return { runId, credential: credential || undefined };
}
