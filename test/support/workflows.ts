import { condition, defineQuery, defineSignal, setHandler, sleep, workflowInfo } from '@temporalio/workflow';
import { defineWorkflow, OperationFailed } from 'ledgerun/workflow';

function signalled(name) {
  let count = 0;
  setHandler(defineSignal(name), () => void count++);
  return () => condition(() => count > 0);
}

export const values = defineWorkflow(async (run) => {
  const { input, context } = await run.start();
  const large = await run.tool('read', { text: input });
  const typed = await run.model(input, {
    schema: { type: 'object', properties: { echo: { type: 'string' } }, required: ['echo'] },
  });
  const failure = await run.tool('missing', {}).catch((error) => error instanceof OperationFailed && error.denial);
  if (context === 'throw') throw new Error(`Gave up on ${input}`);
  return { length: large.length, typed, failure, answer: await run.approve({ summary: input, roles: ['legal'] }) };
});

export const rollsOver = defineWorkflow(async (run) => {
  await run.tool('pay', { amount: 1 });
  if (!run.state) {
    await run.continueAsNew({ child: await run.startAgent('child', 'Go.'), first: await run.message('ready') });
  }
  return [run.state.first, await run.message(), await run.join(run.state.child)];
});

/** Its branches take their steps in an order that a signal decides. */
export const branches = defineWorkflow(async (run) => {
  const [swapped, go] = [signalled('swap'), signalled('go')];
  const isSwapped = await Promise.race([swapped().then(() => true), go().then(() => false)]);
  const work = [
    () => run.tool('pay', { amount: 1 }),
    () => run.agent('child', 'Go.'),
    () => run.tool('pay', { amount: 2 }),
  ];
  const results = await Promise.all((isSwapped ? work.toReversed() : work).map((step) => step()));
  const again = await run.tool('pay', { amount: 1 });
  await run.approve({ summary: 'Finish?' });
  return [...(isSwapped ? results.toReversed() : results), again];
});

export const sleeps = defineWorkflow(async (run) => {
  await run.startAgent('child', 'Go.');
  if ((await run.start()).input === 'Sleep.') await sleep('1h');
});

export const asksTwice = defineWorkflow(async (run) => {
  const early = run.tool('missing', {});
  const first = await run.approve({ summary: 'Pay?' });
  const second = await run.approve({ summary: 'Pay?', roles: ['finance'] });
  const refusals = await Promise.all(
    [early, run.startAgent('missing', 'Go.')].map((call) => call.catch(({ denial }) => denial)),
  );
  const { editedArgs } = await run.toolCall('pay', { amount: 100 });
  return [first.approved, second.approved, ...refusals, editedArgs];
});

export const listens = defineWorkflow(async () => {
  let heard: string | undefined;
  setHandler(defineQuery('heard'), () => heard);
  setHandler(defineSignal('say'), (text) => {
    heard = text;
  });
  await signalled('go')();
  return 1n;
});

export const mistakesATool = defineWorkflow((run) => run.agent('pay', 'Go.'));

export const delegates = defineWorkflow(async (run) => [
  await run.agent('child', 'Go.'),
  await run.approve({ summary: 'Pay?' }),
  await run.tool('pay', { amount: 1 }),
]);

export const pays = defineWorkflow((run) => run.tool('pay', { amount: 1 }));

export const spins = defineWorkflow(async () => {
  const { now, isReplaying } = workflowInfo().unsafe;
  console.log('spinning');
  for (const until = now() + 2000; !isReplaying && now() < until;);
});

export const obeys = defineWorkflow(async (run) => {
  const args = await new Promise((resolve) => setHandler(defineSignal('set'), resolve));
  return run.tool('set', args);
});

export const fansOut = defineWorkflow(async (run) => {
  const length = Number((await run.start()).input);
  await Promise.all(Array.from({ length }, (_, value) => run.tool('set', { key: 'file', value })));
});

export const tellsAccounts = defineWorkflow(async (run) => {
  await run.message({ iban: 'DE02120300000000202051' });
});
