import { once } from 'node:events';
import ssh2 from 'ssh2';

/** The vendor over SSH: `restart REF` is its request of that name, and ends as that does. */
export async function startShell(vendor) {
  const key = ssh2.utils.generateKeyPairSync('ecdsa', { bits: 256 });
  const server = new ssh2.Server({ hostKeys: [key.private] }, (client) => {
    const env = {};
    const execute = async (accept, _reject, { command }) => {
      const [channel, [tool, ref]] = [accept().resume(), command.replaceAll("'", '').split(' ')];
      const headers = { 'x-action-call': env.LEDGERUN_CALL_ID, 'x-execution-session': env.LEDGERUN_RUN_ID };
      const request = { method: 'POST', headers, body: JSON.stringify({ ref }) };
      const { status } = await fetch(`${vendor.url}/${tool}`, request).catch(() => ({}));
      if (!status) return client.end();
      channel.exit({ 200: 0, 500: 'KILL' }[status] ?? 1);
      channel.end();
    };
    client
      .on('error', () => {})
      .on('authentication', (attempt) => attempt.accept())
      .on('session', (accept) =>
        accept()
          .on('env', (accept, _reject, { key, val }) => Object.assign(env, { [key]: val }) && accept?.())
          .on('exec', execute),
      );
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { port: server.address().port, hostKey: key.public };
}
