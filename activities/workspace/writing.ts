import { lstatSync } from 'node:fs';
import { rm, rmdir, stat } from 'node:fs/promises';
import { dirname, normalize, relative, resolve } from 'node:path';
import { z } from 'zod';
import { type AnyTool, defineTool, type Look, type RunInfo } from '../../core/definitions/tool.js';
import { ToolError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { formatMb } from '../../core/text/format.js';
import { isText } from '../evidence/states.js';
import { isWithin } from '../sandbox/walls.js';
import { type Folder, readBytes, writeBytes } from './folder.js';
import { pathField } from './reading.js';

interface Change {
  path: string;
  sources?: string[];
}

/** What `undo` needs besides the bytes. */
interface Changed {
  path: string;
  mode?: number;
  madeFolder?: string;
}

const BOM = '\uFEFF';

const sources = z
  .array(z.string().min(1).max(4096))
  .max(100)
  .optional()
  .describe('The files that you based it on. Default: all that you have read.');

export function writingTools(
  folderOf: (run: RunInfo & Partial<Look>) => Folder,
  approval: AnyTool['approval'],
): AnyTool[] {
  /** Each tool says only what the file is to become, and the rest is the same for all. */
  const tool = <Args extends Change>(
    name: string,
    description: string,
    input: z.ZodType<Args>,
    intended: (args: Args, before: Buffer | null) => Buffer | null,
  ): AnyTool =>
    defineTool({
      ...{ name, description, input, approval },
      effect: 'reversible',
      summary: ({ path }) => `${name} ${path}`,
      mutation: {
        target: ({ path }, run) => nameOf(() => folderOf(run), path),
        observe: ({ path }, ctx) => readBytes(folderOf(ctx).locate(path, true)),
        intended: (args, before) => intended(args as Args, before as Buffer | null),
      },
      async run(args, ctx): Promise<Changed> {
        const folder = folderOf(ctx);
        const file = folder.locate(args.path, true);
        const content = intended(args as Args, await readBytes(file));
        if (content && content.length > limits.stateBytes)
          throw new ToolError(`A file can be at most ${formatMb(limits.stateBytes)}.`);
        if (!content && lstatSync(resolve(folder.root, args.path)).isSymbolicLink())
          throw new ToolError(`${args.path} is a link, which is not deleted.`);
        const mode = content ? undefined : (await stat(file.path)).mode;
        const made = await (content ? writeBytes(file.path, content) : rm(file.path));
        ctx.artifact({
          name: file.name,
          content,
          derivedFrom: content ? (args.sources?.map((path) => nameOf(() => folder, path)) ?? 'read') : [],
        });
        return { path: file.name, mode, madeFolder: made ? relative(folder.root, made) : undefined };
      },
      async undo({ path }, ctx) {
        const folder = folderOf(ctx);
        const [file, before, { mode, madeFolder }] = [
          folder.locate(path, true),
          ctx.before as Buffer | null,
          (ctx.result ?? {}) as Changed,
        ];
        await (before ? writeBytes(file.path, before, mode) : rm(file.path));
        // Only an empty folder goes.
        for (
          let above = dirname(file.path);
          madeFolder && isWithin(above, resolve(folder.root, madeFolder));
          above = dirname(above)
        )
          await rmdir(above).catch(() => {});
        ctx.artifact({ name: file.name, content: before });
        return { path: file.name };
      },
    });

  return [
    tool(
      'write_file',
      'Write a whole text file, and make its folders. A file that exists keeps its kind of line ending.',
      z.object({ path: pathField, content: z.string(), sources }),
      rewritten,
    ),
    tool(
      'edit_file',
      'Replace a text that stands exactly once in a file.',
      z.object({ path: pathField, old: z.string().min(1), new: z.string(), sources }),
      edited,
    ),
    tool('delete_file', 'Delete a file.', z.object({ path: pathField }), ({ path }, before) => {
      if (!before) throw new ToolError(`There is no file ${path}.`);
      return null;
    }),
  ];
}

/** A model cannot see a byte order mark, and Excel misreads a file that has lost its own. */
function rewritten({ content }: Change & { content: string }, before: Buffer | null): Buffer {
  const text = before && isText(before) ? before.toString() : '';
  const mark = text.startsWith(BOM) && !content.startsWith(BOM) ? BOM : '';
  return Buffer.from(mark + lineEndsOf(text)(content));
}

/** A model writes \n, whatever the file has. */
function lineEndsOf(text: string): (lines: string) => string {
  const isCrlf = text.includes('\r\n') && !/(?<!\r)\n/.test(text);
  return (lines) => (isCrlf ? lines.replace(/\r?\n/g, '\r\n') : lines);
}

function edited({ path, old, new: replacement }: Change & { old: string; new: string }, before: Buffer | null): Buffer {
  if (!before) throw new ToolError(`There is no file ${path}.`);
  if (!isText(before)) throw new ToolError(`${path} is not UTF-8 text.`);
  const text = before.toString();
  const ending = lineEndsOf(text);
  const at = text.indexOf(ending(old));
  if (at < 0) throw new ToolError(`That text is not in ${path}. Read the file again.`);
  if (text.includes(ending(old), at + 1))
    throw new ToolError(`That text is in ${path} more than once. Give more of what surrounds it.`);
  return Buffer.from(text.slice(0, at) + ending(replacement) + text.slice(at + ending(old).length));
}

/** Two spellings of one file are one target. A path that is refused is left for the call to report. */
function nameOf(folder: () => Folder, path: string): string {
  try {
    return folder().locate(path).name;
  } catch {
    return normalize(path);
  }
}
