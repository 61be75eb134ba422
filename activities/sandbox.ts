import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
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
    hidden: [...new Set([...real(walls.hidden), ...walls.hidden.map(placeOf)])],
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

/** Where a name stands, be it a link or still to be made: what it leads to can change at any time. */
function placeOf(path: string): string {
  const above = dirname(path);
  return existsSync(above) ? join(realpathSync(above), basename(path)) : placeOf(above);
}
