import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { scrubText } from '../activities/gate/scrub.js';
import { allCredentials, type Config } from '../core/definitions/config.js';
import type { Service } from '../service/context.js';
import { isPostgres } from '../trail/store/database.js';
import type { TrailLocation } from '../trail/trail.js';

/** What of this installation a launched process must not read, and the code that it must not change. */
export function privatePaths({ database, keyFile }: TrailLocation, config: Config): Service['privatePaths'] {
  const { file, workflows } = config;
  const secrets = allCredentials(config).flatMap(({ secret }) =>
    'file' in secret ? [secret.file] : 'command' in secret ? (secret.hide ?? []) : [],
  );
  const tls = process.env.TEMPORAL_TLS_CLIENT_KEY_PATH;
  const hidden = [
    keyFile,
    ...secrets,
    !isPostgres(database) && dirname(database),
    tls,
    ...envFiles(process.cwd()),
    ...(file ? envFiles(dirname(file)) : []),
  ];
  const code = [file, workflows, fileURLToPath(new URL('..', import.meta.url))];
  const absolute = (paths: unknown[]): string[] => [
    ...new Set(paths.filter(Boolean).map((path) => resolve(path as string))),
  ];
  return { hidden: absolute(hidden), readOnly: absolute(code) };
}

/** The `.env` files that hold a secret of this process. */
function envFiles(folder: string): string[] {
  const holdsSecret = (path: string): boolean => {
    try {
      const text = readFileSync(path, 'utf8');
      return scrubText(text) !== text;
    } catch {
      return false;
    }
  };
  return readdirSync(folder)
    .filter((name) => /^\.env|\.env$/.test(name))
    .map((name) => join(folder, name))
    .filter(holdsSecret);
}
