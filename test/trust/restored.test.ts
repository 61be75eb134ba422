// A run that a restore has paused may have done more than its journal says, so it stays as it is until a person has looked.
import { join } from 'node:path';
import { defineAgent } from 'ledgerun';
import { createClient } from 'ledgerun/client';
import { asProcess } from '../support/api.js';
import { ledgerun } from '../support/processes.js';
import { agent, test } from '../support/runtime.js';

/** Backs up what `begin` has made, restores it, and starts again. */
async function restored(start, folder, agents, begin) {
  const [data, copy] = [join(folder, 'data'), join(folder, 'copy')];
  const open = () => start(agents, { folder: data, temporalAddress: undefined });
  const first = await open();
  const made = await begin(first);
  await ledgerun(['backup', copy, '--data', data]);
  await first.stop();
  await ledgerun(['restore', copy, '--data', data]);
  return { runtime: await open(), made };
}

test.concurrent('its process launches no other, and does not complete it', async ({ start, folder, defer, expect }) => {
  const coder = defineAgent({ name: 'coder', external: true });
  const { runtime, made } = await restored(start, folder, coder, (first) => asProcess(first, defer));
  const client = createClient({ url: runtime.url, token: made.tokens.LEDGERUN_TOKEN });
  // Its launcher's heartbeats still go to the old address.
  await runtime.trail.presence.renew(made.id);
  await expect(asProcess({ client, url: runtime.url }, defer)).rejects.toThrow(`${made.id} is paused`);
  await runtime.client.processes.exit(made.id, { code: 0, signal: null });
  expect((await runtime.client.runs.get(made.id)).error).toContain('nobody has looked');
});

test.concurrent('its conversation does not end it by falling idle', async ({ start, folder, expect }) => {
  const talker = agent([], ['Hello.'], { conversation: true, idleTimeout: '15s' });
  const { runtime, made } = await restored(start, folder, talker, (first) => first.run('agent', 'Hi.'));
  await expect.poll(() => runtime.events(made.id, 'conversation.closed')).toHaveLength(1);
  const isBusy = ({ raw }) => Boolean(raw.pendingWorkflowTask) || raw.pendingActivities.length > 0;
  await expect.poll(() => runtime.temporal.client.workflow.getHandle(made.id).describe().then(isBusy)).toBe(false);
  expect((await runtime.client.runs.get(made.id)).status).toBe('waiting');
  await runtime.client.runs.resume(made.id, { reason: 'Nothing was sent meanwhile.' });
  expect((await runtime.ended(made.id)).status).toBe('completed');
});
