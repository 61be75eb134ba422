import { call, citing, claim, setter, tool, verdicts } from '../support/evidence.js';
import { agent, onBothStores, test } from '../support/runtime.js';

const set = (key, value) => call('set', { key, value });

test.concurrent.for(['mutation', 'preview'])(
  'where the target changed after the approval, it asks again (%s)',
  async (how, { start, expect }) => {
    const store = new Map([['a', 'one\n']]);
    const preview = how === 'preview' ? { mutation: undefined, preview: () => `-${store.get('a')}` } : {};
    const runtime = await start(
      agent(setter(store, { approval: 'call', retry: { delay: 1 }, ...preview }), [set('a', 'three\n'), 'Done.']),
    );
    const { id } = await runtime.run('agent', 'Go.');
    const [first] = await runtime.pending(id);
    expect(first.preview).toContain('-one');
    store.set('a', 'two\n');
    await runtime.approve(first);
    await expect
      .poll(() => runtime.pending(id))
      .toMatchObject([
        { preview: expect.stringContaining('-two'), askedAgain: expect.stringMatching(/target changed/) },
      ]);
    expect(store.get('a')).toBe('two\n');
    const [second] = await runtime.pending(id);
    await runtime.approve(second);
    await runtime.ended(id);
    const mutations =
      how === 'preview'
        ? []
        : [{ target: 'a', diff: '@@ -1,1 +1,1 @@\n-two\n+three', wayBack: expect.stringContaining('undo') }];
    expect((await runtime.client.runs.report(id)).effects).toMatchObject([
      { status: 'succeeded', approvalId: second.id, mutations },
    ]);
  },
);

onBothStores('undo', (database) => {
  test.concurrent('shows its plan, goes backwards, and leaves what has changed or has no way back', async ({
    start,
    expect,
  }) => {
    const store = new Map([['a', { n: 0 }]]);
    const script = [
      [set('a', { n: 1 }), set('a', { n: 2 })],
      set('b', 'agent'),
      set('c', 'agent'),
      call('mail'),
      citing((id) => claim('action', 'a is set', id('op'))),
      'Done.',
    ];
    const runtime = await start(
      agent([setter(store), tool('mail', () => 'Sent.', { effect: 'irreversible' })], script, { claims: true }),
      { databaseUrl: await database() },
    );
    const { id } = await runtime.run('agent', 'Go.');
    store.set('b', 'someone else');
    await expect((await runtime.clientOf('anyone')).runs.undo(id)).rejects.toMatchObject({ code: 'forbidden' });
    const { runs } = await runtime.clientOf('dana', ['approver', 'reader']);
    const [undo, twin] = await Promise.all(
      [1, 2].map(async () => runs.wait((await runs.undo(id, { reason: 'Wrong ticket.' })).id)),
    );
    const verbs = ({ preview }) => preview.split('\n').map((line) => line.split(' op_')[0]);
    const [plan] = await runtime.pending(undo.id);
    expect([verbs(plan), store.get('a')]).toEqual([
      ['CANNOT undo', 'undo', 'REFUSE', 'undo', 'undo'],
      expect.not.objectContaining({ n: 0 }),
    ]);

    await runtime.approve(plan);
    const { output } = await runtime.ended(undo.id);
    expect(Object.fromEntries(store)).toEqual({ a: { n: 0 }, b: 'someone else' });
    expect([output.undone.length, output.left.map(({ why }) => why)]).toEqual([
      3,
      ['mail has no `undo`.', 'Its target has changed since.'],
    ]);
    expect((await runtime.events(undo.id, 'call.prepared')).map(({ actor }) => actor)).toEqual(
      Array(4).fill({ kind: 'person', id: undo.initiator.id }),
    );
    const report = await runs.report(id);
    expect([verdicts(report), report.effects.filter(({ undoneBy }) => undoneBy?.runId === undo.id).length]).toEqual([
      { 'a is set': 'stale' },
      3,
    ]);

    // The other plan was approved for a state that is gone.
    await runtime.approve((await runtime.pending(twin.id))[0]);
    await expect
      .poll(async () => (await runtime.pending(twin.id)).flatMap(verbs))
      .toEqual(['CANNOT undo', 'CANNOT undo', 'REFUSE', 'CANNOT undo', 'CANNOT undo']);
    await expect.poll(() => runtime.events(undo.id, 'history.archived')).toHaveLength(1);
    await runtime.replay([undo.id]);
  });
});

test.concurrent('undoing one write takes the roles that the write took, and checks its target once more', async ({
  start,
  expect,
}) => {
  const store = new Map();
  const runtime = await start(agent(setter(store, { approval: { roles: ['finance'] } }), [set('a', 'agent'), 'Done.']));
  const finance = await runtime.clientOf('finance', ['finance']);
  const approveAs = async (client, run) => {
    await runtime.waitingFor(run, 'approval');
    const [{ id, digest }] = await runtime.pending(run);
    return client.approvals.approve(id, { digest });
  };
  const { id } = await runtime.run('agent', 'Go.');
  await expect(runtime.client.runs.undo(id)).rejects.toThrow(/still going/);
  const { operationId: operation } = await approveAs(finance, id);
  await runtime.ended(id);
  const undo = await runtime.client.runs.undo(id, { operation });
  await approveAs(runtime.client, undo.id);
  await expect(approveAs(runtime.client, undo.id)).rejects.toThrow(/needs the role finance/);
  store.set('a', 'someone else');
  await approveAs(finance, undo.id);
  expect((await runtime.ended(undo.id)).output).toMatchObject({
    undone: [],
    left: [{ why: 'Its target has changed since.' }],
  });
  expect(store.get('a')).toBe('someone else');
});
