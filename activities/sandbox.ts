import { existsSync, realpathSync } from 'node:fs';
import { LedgerunError } from '../core/errors.js';
import { bubblewrap } from './sandbox/bubblewrap.js';
import { seatbelt } from './sandbox/seatbelt.js';
import { isWithin, type Sandbox, type Walls } from './sandbox/walls.js';

/** The operating system's sandbox around a command. Throws, and names the fix, where there is none. */
export function sandbox(walls: Walls): Sandbox {
  const real = (paths: string[]): string[] => [
    ...new Set(paths.filter((path) => existsSync(path)).map((path) => realpathSync(path))),
  ];
  const resolved = {
    ...walls,
    cwd: realpathSync(walls.cwd),
    readable: walls.readable && [...walls.readable, ...real(walls.readable)],
    hidden: real(walls.hidden),
    readOnly: real(walls.readOnly),
    writable: real(walls.writable),
  };
  const over = resolved.hidden.find((path) => isWithin(resolved.cwd, path));
  if (over)
    throw new LedgerunError('setup', `The working folder is in ${over}, which must be hidden. Work in another folder.`);
  if (process.platform === 'linux') return bubblewrap(resolved);
  if (process.platform === 'darwin') return seatbelt(resolved);
  throw new LedgerunError('setup', `There is no sandbox for ${process.platform}. Use Linux or macOS.`);
}
