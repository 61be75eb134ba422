import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import pg from 'pg';

const SHARE = 0.3;

export async function query(url, text) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

/** Has PostgreSQL itself refuse some of the commits that add events, while the table `chaos` has a row. */
export function installRefusals(url) {
  return query(
    url,
    `create table chaos (share real);
     create function refuse() returns trigger language plpgsql as $$ begin
       if exists (select from chaos where random() < share) then raise 'The disk is full.'; end if; return null;
     end $$;
     create constraint trigger refuse after insert on events initially deferred for each row execute function refuse()`,
  );
}

export const refuseWrites = (url, on) => query(url, on ? `insert into chaos values (${SHARE})` : 'delete from chaos');

/** Stands before PostgreSQL. While `losing`, some commits are made, and their answer never arrives. */
export async function startCommitLoser(url, dice) {
  const target = new URL(url);
  const loser = { losing: false, lost: 0 };
  let commits = 0;
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: Number(target.port), host: target.hostname, noDelay: true });
    const cut = () => {
      client.destroy();
      upstream.destroy();
    };
    for (const socket of [client, upstream]) socket.on('error', cut).on('close', cut);
    client.pipe(upstream);
    upstream.on('data', (bytes) => {
      if (!(loser.losing && bytes.includes('COMMIT\0') && dice.roll('commit', commits++) < SHARE))
        return void client.write(bytes);
      loser.lost++;
      cut();
    });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return Object.assign(loser, { url: Object.assign(new URL(url), { port: server.address().port }).href });
}
