import type { HonoRequest } from 'hono';
import { z } from 'zod';
import { check, label, name } from '../core/definitions/schema.js';
import { errorStatus, isLedgerunError, LedgerunError } from '../core/errors.js';
import { actingAs, authenticate, requireAllowed } from '../service/access/authenticate.js';
import type { Context, Service } from '../service/context.js';
import { readJson } from './body.js';
import type { Route } from './route.js';

const headers = z.object({
  tenant: name.optional(),
  onBehalfOf: label.optional(),
  purpose: label.optional(),
  reveal: z.stringbool().default(false),
});
const REFUSALS = ['unauthenticated', 'forbidden'];
const RECHECK_MS = 1000;

/** Finds out who asks and whether they may, does the route's work, and journals a refusal. */
export async function admit(service: Service, route: Route, request: HonoRequest): Promise<unknown> {
  const { id = '', digest = '' } = request.param() as Record<string, string>;
  const isId = /^\w{0,100}$/.test(id + digest);
  const asker: Partial<Context> = {};
  try {
    // Even on loopback: any local process or web page can reach that.
    const token = /^Bearer +([\w.-]+)$/i.exec(request.header('authorization') ?? '')?.[1];
    const { caller, parent } = await authenticate(service, token);
    asker.caller = caller;
    if (!route.unlimited) service.rate.count(parent?.runId ?? caller.tokenId ?? caller.id);
    const said = check(headers, saidIn(request), 'A Ledgerun header');
    asker.purpose = said.purpose;
    if (parent && !route.forProcesses)
      throw new LedgerunError(
        'forbidden',
        "A launched process's token works only at the gateway. Ask a person to do this.",
      );
    const reach = requireAllowed(caller, route.allow);
    if (!isId) throw new LedgerunError('not_found', 'That is not an id. Ids look like run_01J….');

    const body = route.body && check(route.body, await readJson(request.raw), 'The body');
    const {
      tenant = said.tenant,
      onBehalfOf = said.onBehalfOf,
      run,
    } = (body ?? {}) as { tenant?: string; onBehalfOf?: string; run?: string };
    asker.caller = await actingAs(service, caller, { ...said, tenant, onBehalfOf, id: id || run });
    const context: Context = {
      caller: asker.caller,
      parent,
      reach,
      purpose: said.purpose,
      reveal: said.reveal,
      ...service,
    };
    const filled = Object.entries(request.query()).filter(([, value]) => value !== '');
    const result = await route.handle(context, {
      ...{ id, digest, body },
      query: route.query && check(route.query, Object.fromEntries(filled), 'The query'),
      header: (header) => request.header(header),
      get signal() {
        return request.raw.signal;
      },
    });
    return route.format === 'events' ? whileValid(service, token, result as AsyncIterable<unknown>) : result;
  } catch (error) {
    // What is not theirs to see looks like nothing at all, so that is journaled too.
    if (isLedgerunError(error) && (REFUSALS.includes(error.code) || (error.code === 'not_found' && id))) {
      const refusal = {
        method: route.method.toUpperCase(),
        route: route.path,
        id: /^(run|apr|op)_\w{26}$/.test(id) ? id : undefined,
        status: errorStatus[error.code],
      };
      await service.access.refused(asker, refusal);
    }
    throw error;
  }
}

/** A stream can last for days, and must not outlast its token. */
async function* whileValid<T>(service: Service, token: string | undefined, items: AsyncIterable<T>): AsyncGenerator<T> {
  let checkedAt = performance.now();
  for await (const item of items) {
    if (performance.now() - checkedAt >= RECHECK_MS) {
      await authenticate(service, token);
      checkedAt = performance.now();
    }
    yield item;
  }
}

/** A header is ASCII, so names and purposes come percent-encoded. */
function saidIn(request: HonoRequest): object {
  const read = (header: string): string | undefined => {
    const value = request.header(`ledgerun-${header}`);
    try {
      return value ? decodeURIComponent(value) : undefined;
    } catch {
      return value;
    }
  };
  return { tenant: read('tenant'), onBehalfOf: read('on-behalf-of'), purpose: read('purpose'), reveal: read('reveal') };
}
