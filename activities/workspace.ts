import { resolve } from 'node:path';
import { z } from 'zod';
import { approvalSetting } from '../core/definitions/approval.js';
import { callback, check, name } from '../core/definitions/schema.js';
import type { AnyContext, AnyTool, Look, RunInfo } from '../core/definitions/tool.js';
import { timeout } from '../core/definitions/tool-rules.js';
import { ToolError } from '../core/errors.js';
import { versionOf } from '../trail/versions.js';
import { checkTool, type WorkspaceCheck } from './workspace/checking.js';
import { Folder } from './workspace/folder.js';
import { readingTools } from './workspace/reading.js';
import { writingTools } from './workspace/writing.js';

export interface WorkspaceOptions<Context = AnyContext> {
  /** The folder, or a function that picks it for each run. */
  root: string | ((run: RunInfo<Context>) => string);
  checks?: Record<string, WorkspaceCheck>;
  /** For the three that write. Default: `'run'`, as for any reversible tool. */
  approval?: AnyTool['approval'];
  /** For a check. Default: `'10m'`. */
  timeout?: AnyTool['timeout'];
}

const paths = z.array(z.string().min(1)).optional();
const options = z.strictObject({
  root: z.union([z.string().min(1), callback], 'must be a folder, or a function of the run that gives one'),
  checks: z
    .record(
      name,
      z.strictObject({
        command: z.array(z.string(), "must be a list such as ['npm', 'test']").min(1),
        ...{ testSet: paths, writable: paths, readable: paths },
        network: z.boolean().optional(),
        env: z.record(z.string(), z.string()).optional(),
      }),
    )
    .optional(),
  approval: approvalSetting.optional(),
  timeout: timeout.optional(),
});

/** Tools that read, search, change and check the files of one folder, and record the evidence of all that. */
export function workspaceTools<Context = AnyContext>(given: WorkspaceOptions<Context>): AnyTool[] {
  check(options, given, 'The workspace');
  const { root, checks = {}, approval, timeout = '10m' } = given;
  const folderOf = (run: RunInfo & Partial<Look>): Folder => {
    const chosen = typeof root === 'string' ? root : root(run);
    // An empty path would be the worker's own folder.
    if (typeof chosen !== 'string' || !chosen)
      throw new ToolError('This run has no workspace folder. Launch it with the context that names one.');
    return new Folder(resolve(chosen), run.privatePaths);
  };
  const tools = [
    ...readingTools(folderOf),
    ...writingTools(folderOf, approval),
    ...(Object.keys(checks).length > 0 ? [checkTool(folderOf, checks, timeout)] : []),
  ];
  // An approval for one folder is none for another.
  const version = versionOf([String(root), Object.values(checks).map(({ command }) => command)]).slice(0, 8);
  return tools.map((tool) => ({ ...tool, version }));
}
