import { randomUUID } from 'node:crypto';
import { constants, existsSync, lstatSync, realpathSync } from 'node:fs';
import { chmod, mkdir, open, rename, rm, stat, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';
import type { Look } from '../../core/definitions/tool.js';
import { ToolError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { formatMb } from '../../core/text/format.js';
import { isWithin } from '../sandbox/walls.js';

/** One run's folder. Every path is resolved, links and all, before it is judged. */
export class Folder {
  readonly root: string;
  private readonly hidden: string[];
  private readonly readOnly: string[];

  constructor(root: string, { hidden, readOnly }: Look['privatePaths'] = { hidden: [], readOnly: [] }) {
    if (!existsSync(root)) {
      const fix = 'With many workers, it must be on storage that all of them share.';
      throw new ToolError(`The worker on ${hostname()} has no workspace folder ${root}. ${fix}`, { retry: true });
    }
    this.root = realpathSync(root);
    [this.hidden, this.readOnly] = [hidden.map(real), readOnly.map(real)];
  }

  /** Where a path really leads, and its one name in the workspace. */
  locate(given: string, toWrite = false): { path: string; name: string } {
    const path = real(resolve(this.root, given));
    if (!isWithin(path, this.root)) throw new ToolError(`${given} is outside the workspace.`);
    if (this.isHidden(path)) throw new ToolError(`${given} is not open to agents.`);
    if (toWrite && this.readOnly.some((folder) => isWithin(path, folder)))
      throw new ToolError(`${given} cannot be changed by an agent.`);
    return { path, name: relative(this.root, path) || '.' };
  }

  /** Git runs what its folder holds, outside any sandbox. */
  isHidden(path: string): boolean {
    return (
      /(^|\/)\.(git|ledgerun)(\/|$)/i.test(relative(this.root, path)) ||
      this.hidden.some((folder) => isWithin(path, folder))
    );
  }
}

/** Null if there is no such file. */
export async function readBytes({ path, name }: { path: string; name: string }): Promise<Buffer | null> {
  // Without waiting, since it may be a pipe.
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') return undefined;
      throw new ToolError(`${name} cannot be opened: ${error.code}.`);
    },
  );
  if (!file) return null;
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new ToolError(`${name} is not a file.`);
    if (stats.size > limits.stateBytes) throw new ToolError(`${name} is larger than ${formatMb(limits.stateBytes)}.`);
    return await file.readFile();
  } finally {
    await file.close();
  }
}

/** Whole or not at all, and never through a hard link. Gives the first folder that it had to make. */
export async function writeBytes(path: string, bytes: Buffer, mode?: number): Promise<string | undefined> {
  const draft = join(dirname(path), `.${randomUUID()}.tmp`);
  try {
    const made = await mkdir(dirname(path), { recursive: true });
    const kept = mode ?? (await stat(path).catch(() => undefined))?.mode;
    await writeFile(draft, bytes, { flag: 'wx', flush: true });
    if (kept !== undefined) await chmod(draft, kept);
    await rename(draft, path);
    return made;
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw new ToolError(`${basename(path)} was not written: ${(error as NodeJS.ErrnoException).code}.`);
  }
}

/** A link that leads nowhere could be made to lead anywhere. */
function real(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== 'ENOENT' || lstatSync(path, { throwIfNoEntry: false }))
      throw new ToolError(`${basename(path)} cannot be reached: ${code}.`);
    return join(real(dirname(path)), basename(path));
  }
}
