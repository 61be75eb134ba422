import { randomUUID } from 'node:crypto';
import { Connection } from '@temporalio/client';
import { createClient } from 'ledgerun/client';
import { startFront } from '../support/front.js';
import { ledgerun } from '../support/processes.js';
import { programs } from '../support/programs.js';
import { project } from '../support/project.js';
import { helpers, temporalAddress, test } from '../support/runtime.js';

test.skipIf(!programs.openssl)(
  "Temporal's settings for namespace, TLS and API key are honoured, and a wrong one is named",
  async ({ folder, defer, expect }) => {
    const namespace = randomUUID();
    const direct = await Connection.connect({ address: temporalAddress });
    defer(() => direct.close());
    await direct.workflowService.registerNamespace({
      namespace,
      workflowExecutionRetentionPeriod: { seconds: 86_400 },
    });
    const front = await startFront({ folder, defer }, temporalAddress, 'key-83f1');
    const env = { ...front.env, TEMPORAL_NAMESPACE: namespace, TEMPORAL_GRPC_META_X_TEAM: 'payments' };
    const { begin, json } = await project({ folder, defer }, env);
    const { token } = await json('tokens', 'create', 'tester', '--role', 'admin');
    const [{ url }] = await Promise.all([begin('serve', '--port', '0'), begin('worker')]);

    const client = createClient({ url, token });
    const { id } = await client.runs.wait((await client.runs.launch({ agent: 'notes', input: 'Milk' })).id);
    const { approve, pending, ended } = helpers(client);
    await approve((await pending(id))[0]);
    expect(await ended(id)).toMatchObject({ status: 'completed' });
    await direct.workflowService.describeWorkflowExecution({ namespace, execution: { workflowId: id } });
    expect(new Set(front.seen.map((headers) => headers['x-team']))).toEqual(new Set(['payments']));

    const mistakes = [
      [{ TEMPORAL_API_KEY: 'key-wrong' }, /refuses us. Check TEMPORAL_API_KEY/],
      [{ TEMPORAL_NAMESPACE: 'none' }, /no namespace "none"/],
      [{ TEMPORAL_TLS: 'false' }, /set TEMPORAL_TLS=true/],
      [{ TEMPORAL_TLS_SERVER_NAME: 'other.test' }, /Check the TEMPORAL_TLS_ settings/],
      [{ TEMPORAL_TLS_CLIENT_KEY_DATA: '' }, /Set TEMPORAL_TLS_CLIENT_KEY_PATH too/],
      [{ TEMPORAL_TLS_CLIENT_CERT_PATH: 'gone.crt' }, /TEMPORAL_TLS_CLIENT_CERT_PATH cannot be read/],
    ];
    for (const [mistake, message] of mistakes) {
      const { code, stderr } = await ledgerun(['worker'], { cwd: folder, env: { ...env, ...mistake } });
      expect([code, stderr]).toEqual([1, expect.stringMatching(message)]);
      expect(stderr).not.toMatch(/key-(83f1|wrong)|PRIVATE KEY/);
    }
  },
);
