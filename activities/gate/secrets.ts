import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { LRUCache } from 'lru-cache';
import type { Credential, SecretSource } from '../../core/definitions/credential.js';
import type { RunInfo } from '../../core/definitions/tool.js';
import { toMs } from '../../core/duration.js';
import { messageOf } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { timely } from '../channels/timely.js';
import { learnSecret } from './scrub.js';

type Command = Extract<SecretSource, { command: unknown }>;

export interface Secret {
  value: string;
  /** Drops it from the cache, after the vendor has refused it. True if a new one is worth a try. */
  discard(): boolean;
}

/** A call that ends with this was not sent. */
export class NoSecret extends Error {}

const DEFAULT_TTL = '5m';
const printed = new LRUCache<string, Promise<string>>({ max: 10_000, ttl: 1 });

/** Only a channel that is about to send asks for this. */
export async function secretOf(
  { name, secret: source }: Credential,
  run: RunInfo,
  signal?: AbortSignal,
): Promise<Secret> {
  const key = `${name}\n${run.runId}`;
  const wasCached = printed.has(key);
  try {
    const found =
      typeof source === 'function'
        ? timely((async () => source(run))())
        : 'command' in source
          ? cached(key, source, run)
          : read(source);
    const value = await (typeof found === 'string' || !signal ? found : unlessAborted(found, signal));
    if (typeof value !== 'string' || !value.trim()) throw new Error('It is empty.');
    learnSecret(value.trim(), run.runId);
    return { value: value.trim(), discard: () => printed.delete(key) && wasCached };
  } catch (error) {
    printed.delete(key);
    throw new NoSecret(`The secret of credential ${name} is not available. ${messageOf(error)}`);
  }
}

/** So that a secret is scrubbed from results even before its first use. */
export function learnStoredSecrets(credentials: Credential[]): void {
  for (const credential of credentials) {
    try {
      learnStoredSecret(credential);
    } catch {
      // The call that needs it will say what is wrong.
    }
  }
}

/** False if the secret is made for each run. Throws if it should be there, and is not. */
export function learnStoredSecret({ secret: source }: Credential): boolean {
  if (!('env' in source || 'file' in source)) return false;
  const secret = read(source).trim();
  if (!secret) throw new Error(`Put the secret into ${'env' in source ? source.env : source.file}, which is empty.`);
  learnSecret(secret);
  return true;
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(new Error('The call ended before it came.'));
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

function read(source: { env: string } | { file: string }): string {
  if ('file' in source) {
    try {
      return readFileSync(source.file, 'utf8');
    } catch (error) {
      throw new Error(`Put the secret into ${source.file}, and let this user read it. (${messageOf(error)})`);
    }
  }
  const value = process.env[source.env];
  if (value === undefined) throw new Error(`Set ${source.env} where the worker and the server run.`);
  return value;
}

function cached(key: string, source: Command, run: RunInfo): Promise<string> {
  const known = printed.get(key);
  if (known) return known;
  const value = print(source, run);
  printed.set(key, value, { ttl: Math.max(1, toMs(source.ttl ?? DEFAULT_TTL)) });
  return value;
}

async function print({ command }: Command, { runId, agent, tenant, initiator, work = '' }: RunInfo): Promise<string> {
  const [program, ...args] = typeof command === 'string' ? ['/bin/sh', '-c', command] : command;
  const env = {
    ...process.env,
    LEDGERUN_RUN_ID: runId,
    LEDGERUN_AGENT: agent,
    LEDGERUN_TENANT: tenant,
    LEDGERUN_INITIATOR: initiator,
    LEDGERUN_WORK: work,
  };
  try {
    return (await promisify(execFile)(program as string, args, { env, timeout: limits.hookMs })).stdout;
  } catch (error) {
    // Its line and its output may hold a secret that we do not know.
    const { code, signal } = error as { code?: unknown; signal?: string };
    throw new Error(`Its command ended with ${code ?? signal}. Run it by hand to see why.`);
  }
}
