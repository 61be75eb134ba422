// Mistakes that people make with ordinary databases, proxies and certificates.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { createClient } from 'ledgerun/client';
import { inject } from 'vitest';
import { Trail } from '../../trail/trail.js';
import { query } from '../chaos/journal-faults.js';
import { startApi } from '../support/api.js';
import { createDatabase } from '../support/postgres.js';
import { programs } from '../support/programs.js';
import { agent, test } from '../support/runtime.js';

const postgresUrl = inject('postgresUrl');

test.skipIf(!postgresUrl)(
  'a database that is missing, taken or closed to its role names the fix',
  async ({ folder, expect }) => {
    const open = (database) => expect(Trail.open({ database, keyFile: join(folder, 'keys.json') })).rejects;
    await open(`${postgresUrl}/none`).toThrow(/Create the database first/);

    const [database, role] = [await createDatabase(postgresUrl), `guest_${randomUUID().slice(0, 8)}`];
    await query(database, `create role ${role} login; revoke create on schema public from public`);
    await open(database.replace('test@', `${role}@`)).toThrow(/ALTER DATABASE name OWNER TO role/);
    await query(database, 'create table events (id int)');
    await open(database).toThrow(/a database of its own/);
  },
);

test.for([
  [413, /limit on bodies/],
  [502, /reaches no `ledgerun serve`/],
  [504, /Raise the timeout/],
])("a proxy's %i is told apart from ours", async ([status, fix], { expect }) => {
  const { origin } = await startApi((_, response) => void response.writeHead(status).end('<html>'));
  await expect(createClient({ url: origin, token: 'token' }).runs.list()).rejects.toThrow(fix);
});

test.skipIf(!programs.openssl)(
  "a server with a company's own certificate names the fix",
  async ({ folder, defer, expect }) => {
    const [crt, key] = [join(folder, 'tls.crt'), join(folder, 'tls.key')];
    const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=runs.test'.split(' ');
    execFileSync(programs.openssl, [...request, '-out', crt, '-keyout', key], { stdio: 'ignore' });
    const server = createServer({ cert: readFileSync(crt), key: readFileSync(key) });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    defer(() => server.close());
    const client = createClient({ url: `https://127.0.0.1:${server.address().port}`, token: 'token' });
    await expect(client.runs.list()).rejects.toThrow(/NODE_EXTRA_CA_CERTS/);
  },
);

test('a process is not ready while its store answers and takes no writes', async ({ start, expect }) => {
  const { url, trail } = await start(agent([]));
  const readiness = () => expect.poll(async () => (await fetch(`${url}/readyz`)).text());
  await trail.database.execute(
    "create trigger refuse before insert on leases begin select raise(abort, 'full'); end",
    [],
  );
  await readiness().toBe('The store takes no writes.');
  await trail.database.execute('drop trigger refuse', []);
  await readiness().toBe('ok');
});
