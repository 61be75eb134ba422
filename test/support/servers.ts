import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startEmbeddedTemporal } from '../../worker/temporal/embedded.js';
import { findPostgres, startPostgres } from './postgres.js';
import { programs } from './programs.js';

/** One Temporal and one PostgreSQL server for all tests. */
export default async function setup(project) {
  const missing = Object.entries({ "PostgreSQL's initdb": findPostgres(), ...programs }).flatMap(([name, path]) =>
    path ? [] : name,
  );
  if (missing.length > 0 && process.env.CI) throw new Error(`CI skips nothing, and lacks ${missing.join(', ')}.`);
  const folder = mkdtempSync(join(tmpdir(), 'ledgerun-test-'));
  const [temporal, postgres] = await Promise.all([
    startEmbeddedTemporal(join(folder, 'temporal')),
    findPostgres() && startPostgres(),
  ]);
  project.provide('temporalAddress', temporal.address);
  project.provide('postgresUrl', postgres?.url);
  return async () => {
    await Promise.all([temporal.stop(), postgres?.remove()]);
    rmSync(folder, { recursive: true, force: true });
    for (const name of missing) console.warn(`Skipped the tests that need ${name}, which was not found.`);
  };
}
