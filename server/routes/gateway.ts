import * as schemas from '../../core/schemas/gateway.js';
import { runView } from '../../core/schemas/views.js';
import { listCalls, who } from '../../service/gateway/attribution.js';
import { listCredentials, setLock } from '../../service/gateway/credentials.js';
import { exitProcess, heartbeat, launchProcess, processSetup } from '../../service/gateway/processes.js';
import { type Route, route } from '../route.js';

export const gatewayRoutes: Route[] = [
  route({
    method: 'get',
    path: '/v1/credentials',
    allow: ['admin'],
    summary: 'List credentials and their locks',
    response: schemas.credentialPage,
    handle: (context) => listCredentials(context),
  }),
  ...(['lock', 'unlock'] as const).map((verb) =>
    route({
      method: 'post',
      path: `/v1/credentials/${verb}`,
      unlimited: true,
      allow: ['admin'],
      summary: `${verb === 'lock' ? 'Stop' : 'Allow'} calls with one credential, or with all`,
      body: schemas.lockRequest,
      response: schemas.credentialPage,
      handle: (context, { body }) => setLock(context, body, verb === 'lock'),
    }),
  ),
  route({
    method: 'get',
    path: '/v1/who',
    allow: ['viewer'],
    summary: 'Attribute a vendor request id, idempotency key, call id, resource id or external principal',
    query: schemas.whoQuery,
    response: schemas.whoPage,
    handle: (context, { query }) => who(context, query),
  }),
  route({
    method: 'get',
    path: '/v1/calls',
    allow: ['viewer'],
    summary: "List the calls that were made on vendors' accounts, oldest first",
    query: schemas.callsQuery,
    response: schemas.callPage,
    handle: (context, { query }) => listCalls(context, query),
  }),
  route({
    method: 'get',
    path: '/v1/processes/setup',
    allow: ['launcher'],
    summary: 'Say what a launcher must hide from a process',
    query: schemas.setupQuery,
    response: schemas.processSetup,
    forProcesses: true,
    handle: (context, { query }) => processSetup(context, query.agent),
  }),
  route({
    method: 'post',
    path: '/v1/processes',
    allow: ['launcher'],
    summary: 'Begin the run of a process',
    body: schemas.processRequest,
    response: schemas.processStart,
    status: 201,
    forProcesses: true,
    handle: (context, { body }) => launchProcess(context, body),
  }),
  route({
    method: 'post',
    path: '/v1/runs/:id/heartbeat',
    unlimited: true,
    allow: ['launcher'],
    summary: "Keep a process's token alive. Hanging up before the answer ends it",
    response: runView,
    forProcesses: true,
    handle: (context, { id, signal }) => heartbeat(context, id, signal),
  }),
  route({
    method: 'post',
    path: '/v1/runs/:id/exit',
    unlimited: true,
    allow: ['launcher'],
    summary: 'Say that a process has exited',
    body: schemas.exitRequest,
    response: runView,
    forProcesses: true,
    handle: (context, { id, body }) => exitProcess(context, id, body),
  }),
];
