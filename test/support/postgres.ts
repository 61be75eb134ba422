import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import getPort from 'get-port';
import pg from 'pg';
import which from 'which';

const DEBIAN = '/usr/lib/postgresql';
const NOBODY = 65534;

export function findPostgres() {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin/initdb')) : [];
  const initdb = [which.sync('initdb', { nothrow: true }), ...debian].find((path) => path && existsSync(path));
  return initdb && dirname(realpathSync(initdb));
}

export async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), 'ledgerun-pg-'));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(folder, NOBODY, NOBODY);
  const run = (program, ...args) =>
    promisify(execFile)(join(findPostgres(), program), ['-D', folder, ...args], { ...user, cwd: folder });
  const port = await getPort({ host: '127.0.0.1' });
  const settings = `-p ${port} -h 127.0.0.1 -k ${folder} -c max_connections=300`;
  const start = () => run('pg_ctl', '-l', join(folder, 'log'), '-o', settings, '-w', 'start');
  const crash = () => run('pg_ctl', '-m', 'immediate', '-w', 'stop');
  await run('initdb', '-U', 'test', '-A', 'trust', '-E', 'UTF8', '--no-sync');
  await start();
  const remove = () => crash().finally(() => rmSync(folder, { recursive: true, force: true }));
  return { url: `postgres://test@127.0.0.1:${port}`, start, crash, remove };
}

export async function createDatabase(serverUrl) {
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  const client = new pg.Client(`${serverUrl}/postgres`);
  await client.connect();
  await client.query(`create database ${name}`);
  await client.end();
  return `${serverUrl}/${name}`;
}
