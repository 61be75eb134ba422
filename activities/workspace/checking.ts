import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream, existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import which from 'which';
import { z } from 'zod';
import { type AnyTool, defineTool, type Look, type ToolContext } from '../../core/definitions/tool.js';
import { messageOf, ToolError } from '../../core/errors.js';
import { sandbox } from '../sandbox.js';
import type { Folder } from './folder.js';
import { filesUnder } from './reading.js';

export interface WorkspaceCheck {
  /** It passes if this exits with 0. */
  command: string[];
  /** The files and folders that hold the tests. Their digest is the test set's version. */
  testSet?: string[];
  /** Folders of the workspace for its caches and build output. It can change nothing else. */
  writable?: string[];
  /** Paths outside the workspace that it needs, besides the system's programs. */
  readable?: string[];
  network?: boolean;
  env?: Record<string, string>;
}

const SYSTEM = [
  '/usr',
  '/bin',
  '/sbin',
  '/lib',
  '/lib32',
  '/lib64',
  '/etc',
  '/nix/store',
  '/opt/homebrew',
  '/System',
  '/Library',
  '/run/systemd/resolve',
];
const OUTPUT_CHARS = 10_000;

export function checkTool(
  folderOf: (run: Look) => Folder,
  checks: Record<string, WorkspaceCheck>,
  timeout: AnyTool['timeout'],
): AnyTool {
  return defineTool({
    name: 'run_check',
    description: 'Run a check on the files as they are now.',
    input: z.object({ name: z.enum(Object.keys(checks)) }),
    effect: 'read',
    timeout,
    retry: { attempts: 2 },
    async run({ name }, ctx) {
      const check = checks[name] as WorkspaceCheck;
      const folder = folderOf(ctx);
      const scratch = await mkdtemp(join(tmpdir(), 'ledgerun-check-'));
      try {
        // Even git is run inside: a repository's own settings can name programs.
        const status = {
          command: ['git', '--no-optional-locks', 'status', '--porcelain=v2', '--branch'],
          readable: repositoryOf(folder.root),
        };
        const git = await confined(folder, status, scratch, ctx, 'start');
        const testSetVersion = await versionOf(folder, check);
        const { code, output } = await confined(folder, check, scratch, ctx, 'end');
        ctx.check({
          name,
          testSet: (check.testSet ?? check.command).join(' '),
          testSetVersion,
          commit: /^# branch\.oid ([0-9a-f]+)$/m.exec(git.output)?.[1],
          uncommitted: git.code === 0 ? /^[12u?] /m.test(git.output) : undefined,
          criteria: [{ name: `${check.command.join(' ')} exits with 0`, passed: code === 0, detail: output }],
        });
        return `${name} ${code === 0 ? 'passed' : `failed with exit code ${code}`}.\n${output}`;
      } finally {
        await rm(scratch, { recursive: true, force: true }).catch(() => {});
      }
    },
  });
}

/** The folders that git needs: those of the repository around `root`, and of the main one if that is a worktree. */
function repositoryOf(root: string): string[] {
  const git = join(root, '.git');
  if (!existsSync(git)) return dirname(root) === root ? [] : repositoryOf(dirname(root));
  const linked = statSync(git).isFile() && /^gitdir: (.*\.git)\b/.exec(readFileSync(git, 'utf8'))?.[1];
  return [root, git, ...(linked ? [resolve(root, linked)] : [])];
}

/** A check runs what a model wrote. It sees the workspace and the system's programs, and no secret. */
async function confined(
  folder: Folder,
  check: WorkspaceCheck,
  scratch: string,
  { privatePaths, signal }: ToolContext,
  keep: 'start' | 'end',
): Promise<{ code: number | null; output: string }> {
  const git = join(folder.root, '.git');
  const writable = (check.writable ?? []).map((path) => folder.locate(path, true).path);
  for (const path of writable) await mkdir(path, { recursive: true });
  const PATH = process.env.PATH ?? '';
  const programs = [process.execPath, which.sync(check.command[0] as string, { nothrow: true }) ?? process.execPath];
  let prefix: string[];
  try {
    ({ prefix } = sandbox({
      cwd: folder.root,
      readable: [
        ...SYSTEM,
        ...PATH.split(':').filter((path) => path.startsWith('/')),
        ...programs.flatMap(installationOf),
        ...(check.readable ?? []),
        folder.root,
      ],
      writable: [...writable, scratch],
      hidden: [
        ...privatePaths.hidden,
        join(folder.root, '.ledgerun'),
        ...(check.readable?.includes(git) ? [] : [git]),
        '/etc/shadow',
        '/etc/ssh',
        '/etc/ssl/private',
      ].filter(existsSync),
      readOnly: [...privatePaths.readOnly, git],
      network: check.network ?? false,
    }));
  } catch (error) {
    throw new ToolError(`The check was not run. ${messageOf(error)}`);
  }
  const env = { PATH, HOME: scratch, TMPDIR: scratch, CI: 'true', NO_COLOR: '1', LANG: 'C.UTF-8', ...check.env };

  const child = spawn(prefix[0] as string, [...prefix.slice(1), ...check.command], {
    cwd: folder.root,
    env,
    signal,
    killSignal: 'SIGKILL',
    // The Ctrl-C that drains a worker must not fail the check.
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let [output, chars] = ['', 0];
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text: string) => {
      chars += text.length;
      output = keep === 'start' ? (output + text).slice(0, OUTPUT_CHARS) : (output + text).slice(-OUTPUT_CHARS);
    });
  }
  const [code] = await once(child, 'close');
  const note = keep === 'end' && chars > OUTPUT_CHARS ? `[cut: the last ${OUTPUT_CHARS} of ${chars} characters]\n` : '';
  return { code, output: note + output.toWellFormed().trim() };
}

/** A program such as Node keeps its libraries beside its `bin`. A home folder is no such place. */
function installationOf(program: string): string[] {
  const bin = dirname(realpathSync(program));
  const above = dirname(bin);
  return basename(bin) === 'bin' && above !== '/' && ![above, dirname(above)].includes(homedir()) ? [above] : [bin];
}

async function versionOf(folder: Folder, { command, testSet = [] }: WorkspaceCheck): Promise<string> {
  const hash = createHash('sha256').update(JSON.stringify(command));
  for (const path of testSet) {
    for await (const file of filesUnder(folder, folder.locate(path).path)) {
      hash.update(`\0${file.name}\0${statSync(file.path).size}\0`);
      for await (const bytes of createReadStream(file.path)) hash.update(bytes);
    }
  }
  return hash.digest('hex');
}
