import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startEmbeddedTemporal } from '../../worker/temporal/embedded.js';
import { findPostgres, startPostgres } from './postgres.js';

/** One Temporal and one PostgreSQL server for all tests. */
export default async function setup(project) {
  if (!findPostgres() && process.env.CI) throw new Error('PostgreSQL is missing, and CI skips nothing.');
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
    if (!postgres)
      console.warn('Skipped the PostgreSQL tests: its `initdb` was not found. Install PostgreSQL to run them.');
  };
}
