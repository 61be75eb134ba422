// What the runs above a sub-agent have copied of it.
import { call, setter, undo } from '../support/evidence.js';
import { archived, exported } from '../support/exports.js';
import { agent, test } from '../support/runtime.js';

async function tree(start) {
  const set = setter(new Map([['address', 'Old Mill Lane']]));
  const child = agent(set, [call('set', { key: 'address', value: 'New Mill Lane' }), 'Done.'], { name: 'child' });
  const steps = [call('set', { key: 'own', value: 'x' }), call('child', { task: 'Go.' }), 'Done.'];
  const runtime = await start(agent(set, steps, { agents: [child] }));
  const { id } = await runtime.run('agent', 'Go.');
  return { runtime, id, childId: (await runtime.operations(id)).find(({ childId }) => childId).childId };
}

test.concurrent("erasing a sub-agent takes in its parent's forks, and the undos that cover it", async ({
  start,
  expect,
}) => {
  const { runtime, id, childId } = await tree(start);
  const { client } = runtime;
  const own = await undo(runtime, id, { operation: (await runtime.tools(id))[0].id });
  const copies = [await undo(runtime, id), await runtime.ended((await client.runs.fork(id, { at: '3' })).id)];
  for (const copy of copies) {
    await archived(expect, runtime, copy.id);
    expect(await exported(client, copy.id, { content: true })).toContain('Mill Lane');
  }
  const erased = (await client.erase({ run: childId })).runs.map((run) => run.id);
  for (const copy of copies) expect(await exported(client, copy.id, { content: true })).not.toContain('Mill Lane');
  expect([id, own.id].filter((one) => erased.includes(one))).toEqual([]);
});

test.concurrent("a parent's undo says that its sub-agent is erased", async ({ start, expect }) => {
  const { runtime, id, childId } = await tree(start);
  await runtime.client.erase({ run: childId });
  expect((await undo(runtime, id)).output.left).toMatchObject([{ runId: childId, why: 'Its content is erased.' }]);
});

test.concurrent('an undo that cannot be read is erased with a sub-agent that it may cover', async ({
  start,
  expect,
}) => {
  const { runtime, id, childId } = await tree(start);
  const own = await undo(runtime, id, { operation: (await runtime.tools(id))[0].id });
  await archived(expect, runtime, own.id);
  await runtime.trail.database.sql.deleteFrom('content').where('run_id', '=', own.id).execute();
  await runtime.stop();
  const { runs } = await (await tree(start)).runtime.client.erase({ run: childId });
  expect(runs).toMatchObject([childId, own.id].map((id) => ({ id, blocked: null })));
});
