import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type Command, type CommandOptions, InvalidArgumentError } from 'commander';
import { type Client, type ClientOptions, createClient } from '../client/index.js';
import type { BudgetSettings } from '../core/definitions/limits.js';
import { LedgerunError, messageOf } from '../core/errors.js';
import { parseExactly } from '../core/json.js';
import { transport } from './transport.js';

export interface Common {
  json?: boolean;
  data?: string;
}

/** Adds a command with the options that all of them take. */
export function command(parent: Command, usage: string, description: string, settings?: CommandOptions): Command {
  return parent
    .command(usage, settings)
    .description(description)
    .option('--json', 'print JSON')
    .option('--data <dir>', 'the data folder (default: LEDGERUN_DATA, else .ledgerun)');
}

export function dataFolder({ data }: Common): string {
  return resolve(data ?? (process.env.LEDGERUN_DATA || '.ledgerun'));
}

export interface Reading extends Common {
  purpose?: string;
  reveal?: boolean;
}

export interface Reasoned extends Common {
  reason?: string;
}

export function withConfig(target: Command): Command {
  return target.option('--config <file>', 'the config', 'ledgerun.config.ts');
}

export function withReadingOptions(target: Command): Command {
  return target
    .option('--purpose <text>', 'why you read, for the journal (default: LEDGERUN_PURPOSE)')
    .option('--reveal', 'show what is masked; this is journaled');
}

export function connect(
  { reveal, purpose = process.env.LEDGERUN_PURPOSE, ...options }: Reading,
  tenant = process.env.LEDGERUN_TENANT,
): Client {
  return createClient({ ...serverOf(options), fetch: transport, purpose, reveal, tenant });
}

/** Whether the environment names a server and no store. */
export function isRemote({ data }: Common): boolean {
  return Boolean(process.env.LEDGERUN_URL) && !process.env.LEDGERUN_DATABASE_URL && data === undefined;
}

export function urlOf(options: Common): string {
  return (options.data === undefined && process.env.LEDGERUN_URL) || serverOf(options).url;
}

/** For a command that is printed to be pasted. */
export function dataArgument({ data }: Common): string {
  if (data === undefined) return '';
  return ` --data ${/^[\w./-]+$/.test(data) ? data : `'${data.replaceAll("'", "'\\''")}'`}`;
}

/** The server at LEDGERUN_URL, or else the `dev` that holds the data folder. */
export function serverOf(options: Common): ClientOptions {
  const { LEDGERUN_URL: url, LEDGERUN_TOKEN: token } = process.env;
  if (url && options.data === undefined) {
    if (!token) throw new LedgerunError('invalid', 'LEDGERUN_URL is set, so set LEDGERUN_TOKEN too.');
    return { url, token: token.trim() };
  }
  const folder = dataFolder(options);
  const read = (name: string): string => readFileSync(join(folder, name), 'utf8').trim();
  try {
    return { url: read('url'), token: (!url && token?.trim()) || read('token') };
  } catch {
    const fix = 'Start it, or name its folder with --data. For `ledgerun serve`, set LEDGERUN_URL and LEDGERUN_TOKEN.';
    throw new LedgerunError('unavailable', `No \`ledgerun dev\` is running on ${folder}. ${fix}`);
  }
}

export function withBudgetOptions(target: Command): Command {
  return target
    .option('--steps <n>', 'the limit on operations', wholeNumber)
    .option('--tokens <n>', 'the limit on tokens', wholeNumber)
    .option('--usd <dollars>', 'the limit on cost', dollars)
    .option('--time <duration>', 'the limit on time, such as 30m')
    .option('--errors <n>', 'the limit on errors', wholeNumber);
}

export function budgetOf({ steps, tokens, usd, time, errors }: BudgetSettings): BudgetSettings | undefined {
  const budget = { steps, tokens, usd, time, errors };
  return Object.values(budget).some((limit) => limit !== undefined) ? budget : undefined;
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

function dollars(text: string): number {
  if (!/^\$?(\d+(\.\d+)?|\.\d+)$/.test(text))
    throw new InvalidArgumentError('It must be dollars with a point and no commas, such as 2.50.');
  return Number(text.replace('$', ''));
}

export function json(text: string): unknown {
  try {
    return parseExactly(text);
  } catch (error) {
    throw new InvalidArgumentError(`It must be JSON: ${messageOf(error)}`);
  }
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function keyValue(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (key === undefined) throw new InvalidArgumentError('It must be KEY=VALUE.');
  return { ...earlier, [key]: value as string };
}

/** Every page of a listing. */
export async function* pages<Page extends { next: unknown }>(
  fetchPage: (after: NonNullable<Page['next']> | undefined) => Promise<Page>,
): AsyncGenerator<Page> {
  for (let page = await fetchPage(undefined); ; page = await fetchPage(page.next as NonNullable<Page['next']>)) {
    yield page;
    if (page.next === null) return;
  }
}

export async function all<Key extends string, Page extends { next: unknown } & Record<Key, unknown[]>>(
  key: Key,
  fetchPage: (after: NonNullable<Page['next']> | undefined) => Promise<Page>,
): Promise<Page[Key]> {
  const items: unknown[] = [];
  for await (const page of pages(fetchPage)) items.push(...page[key]);
  return items as Page[Key];
}
