import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { defineAgent } from 'ledgerun';
import { assertReplays } from 'ledgerun/testing';
import { expect } from 'vitest';
import { fromStore } from '../../replay/sources.js';
import { trajectoryOf } from '../../replay/trajectory.js';
import { verifyStore } from '../../trail/verify.js';
import { config } from '../fixtures/agents.js';
import { call, tool } from '../support/evidence.js';
import { archived, exported, verified } from '../support/exports.js';
import { ledgerun, root } from '../support/processes.js';
import { agent, temporalAddress, test } from '../support/runtime.js';
import { openTrail } from '../support/trail.js';

const fixtures = join(root, 'test/fixtures');

test.for(readdirSync(fixtures).filter((name) => /^\d/.test(name)))(
  'what version %s stored opens, verifies and replays',
  async (version, { defer, folder }) => {
    for (const name of ['ledgerun.db', 'keys.json'])
      writeFileSync(join(folder, name), gunzipSync(readFileSync(join(fixtures, version, `${name}.gz`))), {
        mode: 0o600,
      });
    const trail = await openTrail({ defer, folder });
    expect(await verifyStore(trail)).toMatchObject({ ok: true, runs: 4 });
    const files = ['loop', 'own'].map((name) => join(fixtures, version, `${name}.jsonl`));
    const outputs = [];
    for (const file of files) {
      const { ok, run } = await verified(readFileSync(file), [trail.log.signers[0].text]);
      outputs.push(ok && trajectoryOf(await fromStore(trail, run)).output);
    }
    expect(outputs).toEqual(['Bye.', ['Yes.', 'Paid 1.', 'Helped.']]);
    expect((await assertReplays(config, files)).map(({ histories }) => histories)).toEqual([1, 1, 2, 1]);
  },
);

test('runs that wait for approval go on under a new prompt and a patched workflow', async ({ start, folder }) => {
  const sent = [];
  const tools = [
    tool('pay', () => sent.push('pay'), { effect: 'irreversible', approval: 'call' }),
    tool('check', () => sent.push('check')),
  ];
  const deploy = (name, before, instructions) => {
    const workflows = join(folder, `${name}.ts`);
    const imports =
      "import { patched } from '@temporalio/workflow'; import { defineWorkflow } from 'ledgerun/workflow';";
    writeFileSync(
      workflows,
      `${imports} export const own = defineWorkflow(async (run) => { ${before} return run.tool('pay', {}); });`,
    );
    const loop = agent(tools, [call('pay'), ({ prompt }) => prompt[0].content], { instructions });
    return { agents: [loop, defineAgent({ name: 'own', workflow: 'own', tools })], workflows };
  };
  const begin = ({ agents, workflows }) => start(agents, { config: { workflows } });
  const old = await begin(deploy('old', '', 'Old.'));
  const ids = [(await old.run('agent', 'Go.')).id, (await old.run('own', 'Go.')).id];
  await old.stop();

  const patched = deploy('patched', "if (patched('check')) await run.tool('check', {});", 'New.');
  const next = await begin(patched);
  for (const id of ids) await next.approve((await next.pending(id))[0]);
  expect(await Promise.all(ids.map(next.ended))).toMatchObject([{ output: 'New.' }, { status: 'completed' }]);
  await next.run('own', 'Go.');
  expect(sent).toEqual(['pay', 'pay', 'check']);

  await archived(expect, next, ids[1]);
  const file = join(folder, 'own.jsonl');
  writeFileSync(file, await exported(next.client, ids[1], { content: true }));
  await assertReplays(patched, [file]);
  await expect(assertReplays(deploy('careless', "await run.tool('check', {});", 'New.'), [file])).rejects.toThrow(
    /step 1: The workflow asks for something else/,
  );
  // To the gate this is the same call, and a run in flight would still stop at it.
  await expect(assertReplays(deploy('subtle', "return run.tool('pay');", 'New.'), [file])).rejects.toThrow(
    /no longer makes the request that it made at step 1/,
  );
});

test.concurrent.for([
  ['drops its steps', ''],
  ['puts a step first', "await run.tool('check', { n: 0 }); await run.tool('check', { n: 1 });"],
  ["changes a step's arguments", "await run.tool('check', { n: 1 }); await run.tool('check', { n: 9 });"],
])(
  "a deploy that %s gives no step another's answer, and the old code goes on",
  async ([, changed], { start, folder, expect }) => {
    const sent = [];
    const tools = [
      tool('pay', () => sent.push('pay'), { effect: 'irreversible' }),
      tool('check', ({ n }) => sent.push(n)),
    ];
    const deploy = (name, before) => {
      const workflows = join(folder, `${name}.ts`);
      writeFileSync(
        workflows,
        `import { defineWorkflow } from 'ledgerun/workflow';
       export const own = defineWorkflow(async (run) => {
         try {
           ${before}
           if (!(await run.approve({ summary: 'Pay?' })).approved) return 'Declined.';
         } catch {}
         return run.tool('pay', {});
       });`,
      );
      return { agents: [defineAgent({ name: 'own', workflow: 'own', tools })], workflows };
    };
    const begin = (name, before) => {
      const { agents, workflows } = deploy(name, before);
      return start(agents, { config: { workflows } });
    };
    // The second is a local activity, since the first was quick.
    const original = "await run.tool('check', { n: 1 }); await run.tool('check', { n: 2 });";
    const old = await begin('old', original);
    const { id } = await old.run('own', 'Go.');
    await old.stop();

    const careless = await begin('careless', changed);
    await careless.client.approvals.deny((await careless.pending(id))[0].id);
    const handle = careless.temporal.client.workflow.getHandle(id);
    await expect.poll(async () => (await handle.describe()).raw.pendingWorkflowTask?.attempt).toBeGreaterThan(2);
    const { stdout } = await ledgerun(['doctor', '--data', folder], { env: { TEMPORAL_ADDRESS: temporalAddress } });
    expect(stdout).toMatch(new RegExp(`code keeps failing.*${id}`));
    await expect.poll(async () => (await careless.client.runs.get(id)).stall).toMatch(/code keeps failing/);
    await careless.stop();

    expect(await (await begin('again', original)).ended(id)).toMatchObject({ output: 'Declined.' });
    expect(sent).toEqual([1, 2]);
  },
);
