// Whether the console's queries stay as quick on a large store, and how a long run opens in Chromium.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defineAgent, defineTool } from 'ledgerun';
import { chromium } from 'playwright-core';
import which from 'which';
import { z } from 'zod';
import { startTestRuntime } from '../dist/worker/testing/index.js';
import { bareRuns, longRun } from './bare-runs.js';
import { medianMs, verdict } from './measure.js';

const [MAX_RATIO, OPEN_MS, FRAME_MS, CALLS, AT_ONCE, ROUNDS] = [2, 1000, 34, 49, 50, 101];

const common = { description: '', input: z.object({ step: z.number() }) };
const tools = [
  ...['read0', 'read1', 'read2'].map((name) =>
    defineTool({ ...common, name, effect: 'read', externalPrincipal: 'vendor', run: ({ step }) => step }),
  ),
  defineTool({ ...common, name: 'pay', effect: 'irreversible', run: () => 1 }),
];
const config = { agents: [defineAgent({ name: 'bench', external: true, tools, budget: { steps: 100_000 } })] };
const folder = mkdtempSync(join(tmpdir(), 'ledgerun-bench-'));
let runtime = await startTestRuntime(config, { folder });
const { client } = runtime;
const runs = await bareRuns(runtime.trail, config);
for (let waiting = 0; waiting < 20; waiting++) await (await runs.begin()).call(0, 'pay', { step: waiting });

let events = 0;
async function fill(upTo: number): Promise<void> {
  while (events < upTo) {
    events += 2 * CALLS + 2;
    const run = await runs.begin();
    for (let step = 0; step < CALLS; step++) await run.call(step, `read${step % 3}`, { step });
    await run.complete();
  }
}

const queries: Record<string, () => Promise<unknown>> = {
  list: () => client.runs.list(),
  inbox: () =>
    Promise.all([
      client.approvals.list({ status: 'pending' }),
      client.writes.list({ status: 'unknown' }),
      client.runs.list({ paused: true }),
    ]),
  overview: () => client.stats(),
  "a figure's runs": () => client.runs.list({ used: 'calls:tool:read1' }),
  who: () => client.who('vendor'),
};
const times: Record<string, number[]> = {};
for (const size of [100_000, 1_000_000]) {
  await Promise.all(Array.from({ length: AT_ONCE }, () => fill(size)));
  while (!(await client.stats()).complete);
  for (const [name, query] of Object.entries(queries)) {
    times[name] = [...(times[name] ?? []), await medianMs(ROUNDS, query)];
  }
}
await runs.stop();
console.table(
  Object.fromEntries(
    Object.entries(times).map(([name, [small = 0, large = 0]]) => [
      name,
      {
        '100,000 events, ms': +small.toFixed(1),
        '1,000,000 events, ms': +large.toFixed(1),
        ratio: +(large / small).toFixed(2),
        target: `at most ${MAX_RATIO}x ${verdict(large / small <= MAX_RATIO)}`,
      },
    ]),
  ),
);

const id = await longRun(runtime.trail, config, 20_000, (step) => ({ name: 'read0', args: { step } }));
while (!(await client.stats()).complete);
// Anew, so that the server has not got the run in memory.
await runtime.stop();
runtime = await startTestRuntime(config, { folder });
const browser = await chromium.launch({
  executablePath: which.sync('chromium'),
  args: ['--disable-background-networking'],
});
const page = await browser.newPage();
await page.goto(runtime.signInLink());
await page.getByRole('heading', { name: 'Inbox' }).waitFor();
const startedAt = performance.now();
await page.goto(`${runtime.url}/#/runs/${id}`);
await page.evaluate(
  '(async () => { while (!document.querySelector("a.row")) await new Promise(requestAnimationFrame); })()',
);
const openMs = performance.now() - startedAt;
const frames: number[] = await page.evaluate(`(async () => {
  const [rows, frames] = [document.querySelector('.rows'), []];
  for (let last = await new Promise(requestAnimationFrame); frames.length < 300; last += frames.at(-1)) {
    rows.scrollTop += 400;
    frames.push((await new Promise(requestAnimationFrame)) - last);
  }
  return frames;
})()`);
const slow = frames.sort((a, b) => a - b)[Math.floor(frames.length * 0.95)] as number;
console.table({
  'a run of 20,000 events': {
    'opens, ms': Math.round(openMs),
    target: `${OPEN_MS} ${verdict(openMs <= OPEN_MS)}`,
    '95% of frames, ms': +slow.toFixed(1),
    smooth: `${FRAME_MS} ${verdict(slow <= FRAME_MS)}`,
  },
});
await browser.close();
await runtime.stop();
rmSync(folder, { recursive: true });
