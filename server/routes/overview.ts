import { z } from 'zod';
import * as schemas from '../../core/schemas/overview.js';
import { runView } from '../../core/schemas/views.js';
import { getDiff, getMoment, launchFork } from '../../replay/served.js';
import { getTimeline } from '../../service/runs/timeline.js';
import { getStats, getStatus } from '../../service/telemetry/overview.js';
import { type Route, route } from '../route.js';

export const overviewRoutes: Route[] = [
  route({
    method: 'get',
    path: '/v1/status',
    summary: 'Who you are, what can be launched, and whether workers and the sealer are alive',
    allow: ['viewer', 'decider', 'launcher'],
    response: schemas.statusView,
    handle: (context) => getStatus(context),
  }),
  route({
    method: 'get',
    path: '/v1/stats',
    summary: 'Cost, failures, retries and waiting, by agent, tool, model, account and day',
    allow: ['viewer'],
    query: schemas.statsQuery,
    response: schemas.stats,
    handle: (context, { query }) => getStats(context, query),
  }),
  route({
    method: 'get',
    path: '/v1/metrics',
    summary: "The tenant's metrics, for Prometheus",
    allow: ['viewer'],
    response: z.string(),
    format: 'text',
    handle: async (context) => (await import('../../service/telemetry/metrics.js')).getMetrics(context),
  }),
  route({
    method: 'get',
    path: '/v1/runs/:id/timeline',
    summary: 'All operations and attempts of a run and its descendants, without content',
    allow: ['viewer', 'launcher'],
    response: schemas.timeline,
    handle: (context, { id }) => getTimeline(context, id),
  }),
  route({
    method: 'get',
    path: '/v1/runs/:id/moment',
    summary: 'The prompt, budget, approvals and artifacts at a step',
    allow: ['reader', 'launcher'],
    query: schemas.momentQuery,
    response: z.looseObject({}),
    handle: (context, { id, query }) => getMoment(context, id, query.step),
  }),
  route({
    method: 'get',
    path: '/v1/runs/:id/diff',
    summary: 'Align a run with another',
    allow: ['reader', 'launcher'],
    query: schemas.diffQuery,
    response: z.looseObject({}),
    handle: (context, { id, query }) => getDiff(context, id, query.with),
  }),
  route({
    method: 'post',
    path: '/v1/runs/:id/forks',
    summary: 'Take a run anew from a step, on recorded tools',
    allow: ['reader', 'launcher'],
    body: schemas.forkRequest,
    response: runView,
    status: 201,
    handle: (context, { id, body }) => launchFork(context, id, body),
  }),
];
