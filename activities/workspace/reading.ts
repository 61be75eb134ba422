import { readdir, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { z } from 'zod';
import { type AnyTool, defineTool, type Look } from '../../core/definitions/tool.js';
import { ToolError } from '../../core/errors.js';
import { sha256 } from '../../trail/keys/crypto.js';
import { isText } from '../evidence/states.js';
import { type Folder, readBytes } from './folder.js';

const SOURCE = 'workspace';
const READ_CHARS = 50_000;
const MAX_MATCHES = 200;
const MAX_FILES = 50_000;
const LINE_CHARS = 300;
const NAMED = 10;
const INSTALLED = ['node_modules', '.venv', '__pycache__'];

export const pathField = z.string().min(1).max(4096).describe('From the top of the workspace.');

export function readingTools(folderOf: (run: Look) => Folder): AnyTool[] {
  const read = defineTool({
    name: 'read_file',
    description: 'Read a text file, or some of its lines.',
    input: z.object({
      path: pathField,
      from: z.int().positive().optional().describe('The first line, from 1.'),
      lines: z.int().positive().optional(),
    }),
    effect: 'read',
    async run({ path, from = 1, lines: count = Number.POSITIVE_INFINITY }, ctx) {
      const file = folderOf(ctx).locate(path);
      const bytes = await readBytes(file);
      if (!bytes) throw new ToolError(`There is no file ${path}.`);
      if (!isText(bytes)) throw new ToolError(`${path} is not UTF-8 text.`);
      const all = bytes.toString();
      const lines = all.split(/(?<=\n)/);
      const asked = lines.slice(from - 1, from - 1 + count).join('');
      const text = asked.slice(0, READ_CHARS).toWellFormed();
      const whole = text.length === all.length;
      ctx.retrieval({ source: SOURCE, documents: [{ name: file.name, version: sha256(bytes), text, whole }] });
      const end =
        text.length < asked.length && !text.endsWith('\n') ? `; the last is cut at ${READ_CHARS} characters` : '';
      return whole
        ? text
        : `${text}\n[lines ${from} to ${from - 1 + text.split(/(?<=\n)/).length} of ${lines.length}${end}]`;
    },
  });

  const search = defineTool({
    name: 'search_files',
    description: 'Find the lines that hold a text, whatever its case. Without a text, list the files.',
    input: z.object({ text: z.string().min(1).optional(), path: pathField.optional() }),
    effect: 'read',
    async run({ text, path = '.' }, ctx) {
      const folder = folderOf(ctx);
      const documents: { name: string; version: string; text: string }[] = [];
      const found: string[] = [];
      const skipped: string[] = [];
      let files = 0;
      for await (const file of filesUnder(folder, folder.locate(path).path)) {
        ctx.signal.throwIfAborted();
        if (found.length >= MAX_MATCHES || ++files > MAX_FILES) {
          found.push('[There is more. Search in a narrower path.]');
          break;
        }
        if (text === undefined) {
          found.push(file.name);
          continue;
        }
        const bytes = await readBytes(file).catch(() => null);
        if (!bytes || bytes.includes(0)) {
          skipped.push(file.name);
          continue;
        }
        const lines = matches(bytes.toString(), text).slice(0, MAX_MATCHES - found.length);
        if (lines.length === 0) continue;
        found.push(...lines.map(([number, line]) => `${file.name}:${number}: ${line}`));
        documents.push({ name: file.name, version: sha256(bytes), text: lines.map(([, line]) => line).join('\n…\n') });
      }
      if (text !== undefined) ctx.retrieval({ source: SOURCE, query: text, documents });
      const more = skipped.length > NAMED ? ` and ${skipped.length - NAMED} more` : '';
      const note = `\n[Not searched, being binary, too large or unreadable: ${skipped.slice(0, NAMED).join(', ')}${more}]`;
      return (found.join('\n') || 'Nothing was found.') + (skipped.length > 0 ? note : '');
    },
  });
  return [read, search];
}

/** Follows no link, and passes over installed packages unless the search begins in them. */
export async function* filesUnder(folder: Folder, path: string): AsyncGenerator<{ path: string; name: string }> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats) throw new ToolError(`There is no ${relative(folder.root, path)}.`);
  if (stats.isFile()) yield { path, name: relative(folder.root, path) };
  const entries = stats.isDirectory() ? await readdir(path, { withFileTypes: true }).catch(() => []) : [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const child = join(path, entry.name);
    if (INSTALLED.includes(entry.name) || folder.isHidden(child)) continue;
    if (entry.isDirectory()) yield* filesUnder(folder, child);
    else if (entry.isFile()) yield { path: child, name: relative(folder.root, child) };
  }
}

function matches(all: string, text: string): [number: number, line: string][] {
  const wanted = text.toLowerCase();
  if (!all.toLowerCase().includes(wanted)) return [];
  return all.split(/\r?\n/).flatMap((line, index): [number, string][] => {
    const at = line.toLowerCase().indexOf(wanted);
    const from = Math.max(0, at - LINE_CHARS / 2);
    return at < 0 ? [] : [[index + 1, line.slice(from, from + LINE_CHARS).toWellFormed()]];
  });
}
