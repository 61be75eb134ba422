import { spawnSync } from 'node:child_process';
import { lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import which from 'which';
import { LedgerunError } from '../../core/errors.js';
import { isWithin, type Sandbox, type Walls } from './walls.js';

/** Looking up a host's name goes through these. */
const NAME_SERVICES = /^\/run\/(nscd|systemd\/resolve)\//;
const MAX_NEIGHBOURS = 500;
// Its own process tree, so that no other process's environment can be read. Its own session, so that it cannot type
// into the terminal. No capability, so that even root cannot lift a mount.
const BASE = [
  '--dev',
  '/dev',
  '--proc',
  '/proc',
  '--unshare-pid',
  '--unshare-ipc',
  '--new-session',
  '--die-with-parent',
  '--cap-drop',
  'ALL',
];

let working: string | undefined;

export function bubblewrap({ cwd, readable = ['/'], hidden, readOnly, writable, network }: Walls): Sandbox {
  const isMounted = (path: string): boolean => [...readable, ...writable].some((folder) => isWithin(path, folder));
  const outermost = hidden
    .filter(isMounted)
    .filter((path) => !hidden.some((other) => other !== path && isWithin(path, other)));
  const folders = outermost.filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isDirectory());
  const files = outermost.filter((path) => !folders.includes(path));
  // A mount on a file falls off when the file is replaced, as in a rotation. So its folder is rebuilt without it.
  const rebuilt = [...new Set(files.map((path) => dirname(path)))].filter(
    (folder) => folder !== '/' && !writable.includes(folder) && readdirSync(folder).length <= MAX_NEIGHBOURS,
  );
  const fragile = files.filter((path) => !rebuilt.includes(dirname(path)));
  const isShown = (path: string): boolean => isMounted(path) && !outermost.some((other) => isWithin(path, other));
  const bind = (path: string): string[] => [
    writable.some((folder) => isWithin(path, folder)) ? '--bind-try' : '--ro-bind-try',
    path,
    path,
  ];
  const neighbours = (folder: string): string[] =>
    readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
      const path = join(folder, entry.name);
      return !isShown(path) ? [] : entry.isSymbolicLink() ? ['--symlink', readlinkSync(path), path] : bind(path);
    });

  const mounts: [path: string, args: string[]][] = [
    ...writable.filter(isShown).map((path): [string, string[]] => [path, bind(path)]),
    ...rebuilt.map((path): [string, string[]] => [path, ['--tmpfs', path, ...neighbours(path)]]),
    ...readOnly.filter(isShown).map((path): [string, string[]] => [path, ['--ro-bind', path, path]]),
    ...folders.map((path): [string, string[]] => [path, ['--tmpfs', path]]),
    ...[
      ...fragile.filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isFile()),
      ...sockets().filter((path) => isShown(path) && !isWithin(path, cwd)),
    ].map((path): [string, string[]] => [path, ['--ro-bind', '/dev/null', path]]),
  ];
  // A folder goes before what is in it, or it would cover that.
  const args = mounts.sort(([a], [b]) => a.length - b.length).flatMap(([, some]) => some);
  const sealed = [...rebuilt, ...folders].flatMap((path) => ['--remount-ro', path]);
  return {
    prefix: [
      program(),
      ...visible(readable),
      ...BASE,
      ...(network ? [] : ['--unshare-net']),
      ...args,
      ...sealed,
      '--chdir',
      cwd,
      '--',
    ],
    fragile,
  };
}

/** A link such as /bin stays a link, so that what it leads to is shown or hidden under one name. */
function visible(paths: string[]): string[] {
  const outermost = [...new Set(paths)].filter(
    (path) => !paths.some((other) => other !== path && isWithin(path, other)),
  );
  return outermost.flatMap((path) =>
    lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
      ? ['--symlink', readlinkSync(path), path]
      : ['--ro-bind-try', path, path],
  );
}

/** Through Docker's, tmux's or the session bus's socket, a command could have others act for it. */
function sockets(): string[] {
  const listening = readFileSync('/proc/net/unix', 'utf8').matchAll(/ (\/.*)$/gm);
  return [...new Set([...listening].map(([, path]) => path as string))].flatMap((path) => {
    try {
      const real = realpathSync(path);
      return statSync(real).isSocket() && !NAME_SERVICES.test(real) && !real.startsWith('/dev/') ? [real] : [];
    } catch {
      return [];
    }
  });
}

function program(): string {
  if (working) return working;
  const path = which.sync('bwrap', { nothrow: true });
  if (!path)
    throw new LedgerunError('setup', 'There is no sandbox. Install bubblewrap, as with: apt install bubblewrap');
  const { status, stderr } = spawnSync(path, [...visible(['/']), ...BASE, '/bin/sh', '-c', ':'], { encoding: 'utf8' });
  if (status !== 0)
    throw new LedgerunError(
      'setup',
      `The sandbox does not start (${stderr?.trim()}). Allow unprivileged user namespaces for ${path}.`,
    );
  working = path;
  return path;
}
