import { existsSync } from 'node:fs';
import { join } from 'node:path';
import envPaths from 'env-paths';
import which from 'which';

const find = (...paths) => paths.find((path) => path && existsSync(path));
const onPath = (name) => which.sync(name, { nothrow: true });

/** The programs that some tests need, and are skipped without. */
export const programs = {
  openssl: onPath('openssl'),
  python3: onPath('python3'),
  sshd: find(onPath('sshd'), '/usr/sbin/sshd'),
  'a sandbox': find(onPath('bwrap'), '/usr/bin/sandbox-exec'),
  Chromium: find(onPath('chromium'), onPath('google-chrome')),
  Jaeger: find(
    onPath('jaeger-all-in-one'),
    join(envPaths('ledgerun', { suffix: '' }).cache, 'jaeger/bin/jaeger-all-in-one'),
  ),
};
