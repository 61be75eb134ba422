import type { JSX } from 'react';
import type { Client } from '../client/index.js';
import type { WhoPage } from '../core/schemas/gateway.js';
import { Facts, Mark, Notice, Text, When } from './parts/basics.js';
import { to } from './place.js';
import { useLoaded, useSession } from './session.js';

async function resolve(client: Client, id: string): Promise<WhoPage> {
  const leave = (place: string): WhoPage => {
    location.replace(place);
    return { matches: [], next: null };
  };
  if (/^run_\w{26}$/.test(id)) return leave(to(`runs/${id}`));
  if (/^apr_\w{26}$/.test(id)) {
    const { status, runId } = await client.approvals.get(id);
    return leave(status === 'pending' ? to('inbox', { run: runId }) : to(`runs/${runId}/report`, { item: id }));
  }
  const { runs } = await client.runs.list({ work: id, limit: 1 }).catch(() => ({ runs: [] }));
  return runs.length > 0 ? leave(to('runs', { work: id })) : client.who(id);
}

export function Search({ id }: { id: string }): JSX.Element {
  const { client } = useSession();
  return (
    <div className="narrow">
      <div className="title">
        <h1>
          Who is behind <Text>{id}</Text>
        </h1>
      </div>
      <When loaded={useLoaded(id, () => resolve(client, id))}>
        {({ matches, next }) => (
          <>
            {matches.map(({ call, run, process, approval, missing }) => (
              <article key={call.id} className="card">
                <h2>
                  <a href={to(`runs/${run.id}`, { step: call.operationId })}>
                    <Text>{call.name}</Text>
                  </a>{' '}
                  <Mark>{call.operationStatus}</Mark>
                </h2>
                <Facts
                  of={[
                    ['When', new Date(call.at).toLocaleString()],
                    ['Account', call.externalPrincipal],
                    ['Agent', `${run.agent}, for ${run.initiator.name}`],
                    ['Process', process && `${process.executable} on ${process.host}`],
                    ['Work', run.work],
                    [
                      'Approved by',
                      approval
                        ? approval.approvedBy.map(({ name }) => name).join(', ')
                        : 'Its rule asked for no approval.',
                    ],
                    ["Vendor's id", call.vendorRequestId],
                  ]}
                />
                {missing.map(({ link, why }) => (
                  <Notice key={link}>{why}</Notice>
                ))}
              </article>
            ))}
            {next && (
              <p className="soft">
                These are the latest. <code>ledgerun who</code> lists the rest.
              </p>
            )}
          </>
        )}
      </When>
    </div>
  );
}
