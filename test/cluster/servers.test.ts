// What one process could keep in its memory, and several must find in the store.
import { defineAgent } from 'ledgerun';
import { asProcess } from '../support/api.js';
import { startCluster } from '../support/cluster.js';
import { adder } from '../support/crash-agents.js';
import { call, setter, tool } from '../support/evidence.js';
import { attendanceOf, mcpOf } from '../support/mcp-client.js';
import { agent, latch, onBothStores, test } from '../support/runtime.js';

const coder = (...tools) => defineAgent({ name: 'coder', external: true, tools });

onBothStores('two servers', (database) => {
  test.concurrent('tell a second request from a second try of the first', async ({ defer, folder, expect }) => {
    const [effects, done] = [[], latch()];
    const add = tool('add', ({ amount }) => effects.push(amount) && done.opened, { effect: 'reversible' });
    const cluster = await startCluster({ defer, folder }, [coder(add)], await database());
    const [other, launched] = [await cluster.addServer(), await asProcess(cluster, defer)];
    const [mcp, impatient] = [mcpOf(launched), new AbortController()];

    const answers = [mcp.call(cluster.url, 1, 'add', { amount: 1 }), mcp.call(other.url, 2, 'add', { amount: 1 })];
    await expect.poll(() => cluster.tools(launched.id)).toHaveLength(2);
    const abandoned = mcp.call(cluster.url, 3, 'add', { amount: 2 }, impatient.signal).catch(() => {});
    await expect.poll(() => effects).toEqual([1, 2]);
    impatient.abort();
    answers.push(abandoned, mcp.call(other.url, 4, 'add', { amount: 2 }));
    // One that joins takes no step.
    await expect.poll(() => attendanceOf(cluster)).toContainEqual({ occurrence: 1, step: 0 });
    done.open();

    await Promise.all(answers);
    expect([effects, (await cluster.tools(launched.id)).map(({ step }) => step)]).toEqual([
      [1, 2, 1],
      ['1', '2', '3'],
    ]);
    await expect.poll(() => attendanceOf(cluster)).toEqual([]);
  });

  test.concurrent('send nothing that was cancelled at the other', async ({ defer, folder, expect }) => {
    const paid = [];
    const pay = tool('pay', () => paid.push(1), { effect: 'irreversible', approval: 'call' });
    const cluster = await startCluster({ defer, folder }, [coder(pay)], await database());
    const [other, launched] = [await cluster.addServer(), await asProcess(cluster, defer)];
    const answer = mcpOf(launched).call(cluster.url, 7, 'pay', {});
    await expect.poll(() => cluster.pending(launched.id)).toHaveLength(1);
    await mcpOf(launched).cancel(other.url, 7);
    await expect.poll(() => attendanceOf(cluster)).toEqual([]);
    await cluster.approve((await cluster.pending(launched.id))[0]);
    expect([await answer, paid]).toEqual([expect.stringContaining('The call was not made'), []]);
  });

  test.concurrent('drop a request that is cancelled while it waits for its place', async ({
    defer,
    folder,
    expect,
  }) => {
    const pay = tool('pay', () => 'Paid.', { effect: 'irreversible', approval: 'call' });
    const cluster = await startCluster({ defer, folder }, [coder(pay)], await database());
    const [other, launched] = [await cluster.addServer(), await asProcess(cluster, defer)];
    const mcp = mcpOf(launched);
    const first = mcp.call(cluster.url, 1, 'pay', {});
    await expect.poll(() => cluster.pending(launched.id)).toHaveLength(1);
    // As of a server that has just died.
    const { sql } = cluster.trail.database;
    const row = await sql.selectFrom('attendance').selectAll().executeTakeFirst();
    await sql
      .insertInto('attendance')
      .values({ ...row, id: 'dead', request_id: null })
      .execute();
    const second = mcp.call(other.url, 2, 'pay', {});
    await expect.poll(() => attendanceOf(cluster)).toContainEqual({ occurrence: 0, step: 0 });
    await Promise.all([mcp.cancel(cluster.url, 2), mcp.cancel(other.url, 1)]);
    expect([await first, await second]).toEqual(Array(2).fill(expect.stringContaining('The call was not made')));
  });

  test.concurrent('repeat no write whose answer was cancelled at the other', async ({ defer, folder, expect }) => {
    const [effects, done] = [[], latch()];
    const cluster = await startCluster(
      { defer, folder },
      [adder(() => effects.push(1) && done.opened)],
      await database(),
    );
    const [other, launched] = [await cluster.addServer(), await asProcess(cluster, defer)];
    const mcp = mcpOf(launched);
    const first = mcp.call(cluster.url, 1, 'add', { amount: 1 });
    await expect.poll(() => effects).toHaveLength(1);
    await mcp.cancel(other.url, 1);
    await expect.poll(() => attendanceOf(cluster)).toEqual([]);
    done.open();
    await first;
    await mcp.call(cluster.url, 2, 'add', { amount: 1 });
    expect(effects).toHaveLength(1);
  });

  test.concurrent('serve a second try in a queue, however often the first is cancelled', async ({
    defer,
    folder,
    expect,
  }) => {
    const held = latch();
    const cluster = await startCluster(
      { defer, folder },
      [adder(({ amount }) => held.opened.then(() => `Added ${amount}.`))],
      await database(),
    );
    const [other, launched] = [await cluster.addServer(), await asProcess(cluster, defer)];
    defer(held.open);
    const mcp = mcpOf(launched);
    const statuses = () => expect.poll(async () => (await cluster.tools(launched.id)).map(({ status }) => status));
    const answers = [mcp.call(cluster.url, 0, 'add', { amount: 0 })];
    await statuses().toEqual(['calling']);
    answers.push(mcp.call(cluster.url, 1, 'add', { amount: 1 }));
    for (let id = 1; id <= 6; id++) {
      await statuses().toEqual(['calling', ...Array(id - 1).fill('denied'), 'waiting']);
      await mcp.cancel(other.url, id);
      await expect.poll(() => attendanceOf(cluster)).toHaveLength(1);
      answers.push(mcp.call(other.url, id + 1, 'add', { amount: 1 }));
    }
    await statuses().toEqual(['calling', ...Array(6).fill('denied'), 'waiting']);
    held.open();
    expect((await Promise.all(answers)).at(-1)).toContain('Added 1.');
  });

  test.concurrent("put a killed one's call in doubt, and free its target", async ({ defer, folder, expect }) => {
    const effects = [];
    const cluster = await startCluster(
      { defer, folder },
      [adder(({ amount }) => effects.push(amount))],
      await database(),
    );
    const [victim] = await Promise.all([
      cluster.addProcess('victim-server.js', { idempotent: true }),
      cluster.addWorker(),
    ]);
    const launched = await asProcess(cluster, defer);
    const mcp = mcpOf(launched);
    await expect(mcp.call(await victim.ready(), 1, 'add', { amount: 1 })).rejects.toThrow();
    await mcp.call(cluster.url, 2, 'add', { amount: 2 });
    expect(await cluster.tools(launched.id)).toMatchObject([{ status: 'unknown' }, { status: 'succeeded' }]);
    expect(effects).toEqual([2]);
  });

  test.concurrent("take no second request for one that will retry a killed one's call", async ({
    defer,
    folder,
    expect,
  }) => {
    const cluster = await startCluster(
      { defer, folder },
      [adder(() => 'Added.', { idempotent: true })],
      await database(),
    );
    const [victim] = await Promise.all([
      cluster.addProcess('victim-server.js', { idempotent: true, hangs: true }),
      cluster.addWorker(),
    ]);
    const launched = await asProcess(cluster, defer);
    const ask = (url, id) =>
      mcpOf(launched)
        .call(url, id, 'add', { amount: 1 })
        .catch(() => {});
    void ask(await victim.ready(), 1);
    await expect.poll(() => cluster.tools(launched.id)).toMatchObject([{ status: 'calling' }]);
    const second = ask(cluster.url, 2);
    await expect.poll(() => cluster.tools(launched.id)).toMatchObject([{}, { queued: 'write_in_flight' }]);
    await victim.kill();
    await expect.poll(() => cluster.tools(launched.id)).toMatchObject([{ status: 'unknown' }, {}]);
    await cluster.client.writes.settle((await cluster.tools(launched.id))[0].id, {
      outcome: 'failed',
      reason: 'Looked.',
    });
    expect(await second).toContain('Added.');
  });

  test.concurrent('join a second try that comes right after one was killed', async ({ defer, folder, expect }) => {
    const cluster = await startCluster({ defer, folder }, [adder(() => 'Added.')], await database());
    const victim = await cluster.addProcess('victim-server.js');
    const launched = await asProcess(cluster, defer);
    await expect(mcpOf(launched).call(await victim.ready(), 1, 'add', { amount: 1 })).rejects.toThrow();
    expect(await mcpOf(launched).call(cluster.url, 2, 'add', { amount: 1 })).toContain(
      'not known whether it took effect',
    );
    expect(await cluster.tools(launched.id)).toMatchObject([{ status: 'unknown' }]);
  });

  test.concurrent('give out nothing that the other has erased', async ({ defer, folder, expect }) => {
    const cluster = await startCluster({ defer, folder }, [agent([], ['Done.'])], await database());
    const [other] = await Promise.all([cluster.addServer(), cluster.addWorker()]);
    const { id } = await other.client.runs.launch({ agent: 'agent', input: 'Private.' });
    const [{ content }] = await cluster.events(id);
    expect(await other.client.runs.content(id, content.input)).toBe('Private.');
    await expect
      .poll(async () => (await cluster.ended(id)) && (await cluster.client.erase({ run: id })).runs[0].blocked)
      .toBeFalsy();
    // As a thousand later runs would.
    other.trail.journal.cache.forget(id);
    await expect(other.client.runs.content(id, content.input)).rejects.toMatchObject({ code: 'erased' });
  });

  test.concurrent('revoke neighbours in a queue at once', async ({ defer, folder, expect }) => {
    const held = latch();
    const agents = [agent(setter(new Map(), { run: () => held.opened }), [call('set', { key: 'file' }), 'Done.'])];
    const cluster = await startCluster({ defer, folder }, agents, await database());
    const [other] = await Promise.all([cluster.addServer(), cluster.addWorker()]);
    defer(held.open);
    const launch = async (state) => {
      const { id } = await cluster.client.runs.launch({ agent: 'agent', input: 'Go.' });
      await expect.poll(() => cluster.tools(id)).toMatchObject([state]);
      await other.client.runs.get(id);
      return id;
    };
    await launch({ status: 'calling' });
    for (let round = 0; round < 8; round++) {
      const [a, b] = [await launch({ queued: 'target' }), await launch({ queued: 'target' })];
      await Promise.all([cluster.client.runs.revoke(a), other.client.runs.revoke(b)]);
    }
    const last = await launch({ queued: 'target' });
    held.open();
    expect((await cluster.ended(last)).status).toBe('completed');
  });
});
