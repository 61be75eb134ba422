import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { type ApprovalView, type Client, createClient } from 'ledgerun/client';
import { startVendor } from './vendor.js';

const { model } = parseArgs({ options: { model: { type: 'string' } } }).values;
const path = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));
const data = mkdtempSync(join(tmpdir(), 'ledgerun-demo-'));
// The demo keeps to its own folder, whatever store or server the shell points at.
const outside = /^(TEMPORAL_|LEDGERUN_(DATABASE_URL|KEY_FILE|TASK_QUEUE|URL|TOKEN)$)/;
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !outside.test(name)));
let dev: ChildProcess | undefined;

const step = (text: string): void => console.log(`\n▸ ${text}`);

function ledgerun(args: string[], output: 'pipe' | 'inherit'): ChildProcess {
  const command = [path('../../dist/cli/main.js'), ...args, '--data', data];
  const own = { RELEASE_VENDOR_URL: vendor.url, RELEASE_MODEL: model ?? '' };
  return spawn(process.execPath, command, { env: { ...env, ...own }, stdio: ['ignore', output, 'inherit'] });
}

async function show(...args: string[]): Promise<boolean> {
  console.log(`\n$ ledgerun ${args.join(' ')}`);
  return (await once(ledgerun(args, 'inherit'), 'exit'))[0] === 0;
}

async function startDev(): Promise<Client> {
  dev = ledgerun(['dev', '--port', '0', '--json', '--config', path('ledgerun.config.ts')], 'pipe');
  for await (const line of createInterface(dev.stdout as NodeJS.ReadableStream)) return createClient(JSON.parse(line));
  throw new Error('ledgerun dev did not start.');
}

async function decide(client: Client, { id, digest }: ApprovalView): Promise<boolean> {
  await show('approvals');
  let yes = true;
  if (process.stdin.isTTY) {
    const terminal = createInterface(process.stdin, process.stdout).on('SIGINT', () => process.emit('SIGINT'));
    yes = !/^n/i.test((await terminal.question('\nApprove? [Y/n] ')).trim());
    terminal.close();
  } else step('There is no terminal to ask, so the demo approves by itself.');
  await (yes ? client.approvals.approve(id, { digest }) : client.approvals.deny(id, { reason: 'Not today.' }));
  return yes;
}

/** An auditor needs only the file and the public key. */
async function proveOffline(client: Client, id: string): Promise<boolean> {
  while (!(await client.runs.events(id, { limit: 1000 })).events.some(({ type }) => type === 'history.archived'))
    await setTimeout(100);
  const [file, altered, key] = [
    join(data, 'run.jsonl'),
    join(data, 'altered.jsonl'),
    (await client.checkpoint()).keys.at(-1) as string,
  ];
  const isProven = (await show('export', id, '--out', file)) && (await show('verify', file, '--key', key));
  step('A copy in which one call is said to have ended otherwise:');
  writeFileSync(altered, readFileSync(file, 'utf8').replace('"outcome":"succeeded"', '"outcome":"failed"'));
  return isProven && !(await show('verify', altered, '--key', key));
}

async function cleanUp(): Promise<void> {
  if (dev?.kill('SIGTERM')) await once(dev, 'exit');
  rmSync(data, { recursive: true, force: true });
}

const vendor = await startVendor((request) => {
  if (request === 1) step('The vendor commits the deployment, and drops the connection before it answers.');
  if (request === 2) step(`The retry arrives with the same key. While it is out: kill -9 ${dev?.pid}, the worker.`);
  if (request === 2) dev?.kill('SIGKILL');
  return request <= 2;
});

async function main(): Promise<boolean> {
  step(
    model ? `The model is ${model}.` : 'The model is scripted. For a real one: npm run demo -- --model openai/gpt-5',
  );
  step('Starting ledgerun dev. The vendor is a stand-in on loopback.');
  let client = await startDev();
  const killed = once(dev as ChildProcess, 'exit');
  const restarted = new AbortController();
  void killed.then(() => restarted.abort());
  const { id } = await client.runs.launch({ agent: 'release', input: 'Release CR-1842.', work: 'CR-1842' });
  step(`Launched ${id}. The agent reads the change request and runs the check.`);

  let approved = false;
  for (let signal: AbortSignal | undefined = restarted.signal; ;) {
    const run = await client.runs.wait(id, { signal }).catch(() => undefined);
    if (!run) {
      await killed;
      step('Restarting. Temporal notices the lost worker within a few seconds.');
      [client, signal] = [await startDev(), undefined];
      continue;
    }
    const [approval] = (await client.approvals.list({ run: id, status: 'pending' })).approvals;
    if (!approval) break;
    approved = (await decide(client, approval)) || approved;
  }

  await show('show', id);
  step(`The vendor saw ${vendor.requests} requests, and made ${vendor.deployments.size} deployment(s).`);
  const verified = (await show('verify')) && (await proveOffline(client, id));
  return verified && (await client.runs.get(id)).status === 'completed' && vendor.deployments.size === Number(approved);
}

process.once('SIGINT', () => void cleanUp().then(() => process.exit(130)));
try {
  process.exitCode = (await main()) ? 0 : 1;
} finally {
  await cleanUp();
}
