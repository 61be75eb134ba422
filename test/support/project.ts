import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { bin, ledgerun, root, startNode } from './processes.js';

/** A user's project, made by `init`. */
export async function project({ folder, defer }, env = {}) {
  symlinkSync(`${root}node_modules`, join(folder, 'node_modules'));
  const cli = (...args) => ledgerun(args, { cwd: folder, env });
  await cli('init');
  const begin = async (...args) => {
    const started = startNode([bin, ...args, '--json'], { cwd: folder, env });
    defer(() => started.kill('SIGTERM'));
    return { ...started, ...JSON.parse(await started.ready()) };
  };
  return { cli, begin, json: async (...args) => JSON.parse((await cli(...args, '--json')).stdout) };
}
