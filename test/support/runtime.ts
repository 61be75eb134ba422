import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from '@temporalio/worker';
import { defineAgent } from 'ledgerun';
import { scriptedModel, startTestRuntime } from 'ledgerun/testing';
import { test as base, describe, inject } from 'vitest';
import { createDatabase } from './postgres.js';
import { root } from './processes.js';

export const temporalAddress = inject('temporalAddress');
const postgresUrl = inject('postgresUrl');

/** Runs a suite on SQLite and on PostgreSQL. `database()` gives the URL of a new database, or nothing for SQLite. */
export function onBothStores(name, suite) {
  describe(`${name} (SQLite)`, () => suite(async () => undefined));
  describe.skipIf(!postgresUrl)(`${name} (PostgreSQL)`, () => suite(() => createDatabase(postgresUrl)));
}

export const test = base.extend({
  /** Registers something to undo when the test ends, last first. */
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  defer: async ({}, use) => {
    const steps = [];
    await use((step) => steps.push(step));
    for (const step of steps.reverse()) await step();
  },
  folder: async ({ defer }, use) => {
    const folder = mkdtempSync(join(tmpdir(), 'ledgerun-test-'));
    defer(() => rmSync(folder, { recursive: true, force: true }));
    await use(folder);
  },
  /** Starts a runtime on the test's folder. Calling it again after `stop` is a restart. */
  start: async ({ defer, folder }, use) => {
    await use(async (agents, { config, ...options } = {}) => {
      const runtime = await startTestRuntime(
        { agents: [agents].flat(), ...config },
        { temporalAddress, folder, ...options },
      );
      defer(runtime.stop);
      return { ...runtime, ...helpers(runtime.client), replay: (ids) => replay(runtime.temporal.client, ids) };
    });
  },
});

/** Throws unless the closed workflows of these runs replay on the built-in bundle. */
export async function replay(client, ids) {
  const histories = await Promise.all(
    ids.map(async (workflowId) => ({
      workflowId,
      history: await client.workflow.getHandle(workflowId).fetchHistory(),
    })),
  );
  for await (const { error } of Worker.runReplayHistories(
    { workflowBundle: { codePath: `${root}dist/workflows/bundle.js` } },
    histories,
  )) {
    if (error) throw error;
  }
}

export function helpers(client) {
  const events = async (id, type) => {
    const all = [];
    for (let after = 0; after !== null;) {
      const page = await client.runs.events(id, { after, limit: 1000 });
      all.push(...page.events);
      after = page.next;
    }
    return all.filter((event) => !type || event.type === type);
  };
  const operations = async (id) => (await client.runs.operations(id, { limit: 1000 })).operations;
  return {
    events,
    operations,
    tools: async (id) => (await operations(id)).filter(({ kind }) => kind === 'tool'),
    ended: (id) => client.runs.wait(id, { until: () => false }),
    waitingFor: (id, reason) => client.runs.wait(id, { until: (run) => run.waitingFor.includes(reason) }),
    pending: async (run) => (await client.approvals.list({ run, status: 'pending' })).approvals,
    approve: ({ id, digest }) => client.approvals.approve(id, { digest }),
  };
}

export const pay = (amount) => ({ tool: 'pay', args: { amount } });

/** The model's last reply: the results that it read, so that a test can see them in the run's output. */
export const report = ({ results }) => JSON.stringify(results);

export function agent(tools, script = [pay(1), report], fields = {}) {
  return defineAgent({ name: 'agent', model: scriptedModel(script), tools: [tools].flat(), ...fields });
}

/** A promise that the test resolves. */
export function latch() {
  const { resolve: open, promise: opened } = Promise.withResolvers();
  return { open, opened };
}
