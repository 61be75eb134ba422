import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../support/processes.js';

const folder = process.env.LEDGERUN_SHARED_DATA ?? join(root, '../shared/data');

/** Public test data, which is kept outside this repository. */
export function readShared(path) {
  if (!existsSync(folder))
    throw new Error(`There is no ${folder}. Set LEDGERUN_SHARED_DATA to the folder of public test data.`);
  return readFileSync(join(folder, path), 'utf8');
}
