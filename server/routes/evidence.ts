import { z } from 'zod';
import { originOf, provenanceOf } from '../../core/report/provenance.js';
import { provenanceQuery, type Report, report } from '../../core/schemas/report.js';
import * as requests from '../../core/schemas/requests.js';
import { runView } from '../../core/schemas/views.js';
import type { Context } from '../../service/context.js';
import { grantException, signOff } from '../../service/evidence/decisions.js';
import { getReport } from '../../service/evidence/report.js';
import { undo } from '../../service/evidence/undo.js';
import { type Route, route } from '../route.js';

async function narrowed(context: Context, runId: string, artifact: string | undefined): Promise<Report> {
  const whole = await getReport(context, runId);
  return artifact === undefined ? whole : originOf(whole, artifact);
}

export const evidenceRoutes: Route[] = [
  route({
    method: 'get',
    path: '/v1/runs/:id/report',
    allow: ['reader', 'launcher'],
    summary: 'What the runtime saw of a run and its descendants. With `artifact`, only what that came from',
    query: provenanceQuery,
    response: report,
    handle: (context, { id, query }) => narrowed(context, id, query.artifact),
  }),
  route({
    method: 'get',
    path: '/v1/runs/:id/provenance',
    allow: ['reader', 'launcher'],
    summary: 'The same as PROV-JSON',
    query: provenanceQuery,
    response: z.looseObject({}),
    handle: async (context, { id, query }) => provenanceOf(await narrowed(context, id, query.artifact)),
  }),
  route({
    method: 'post',
    path: '/v1/runs/:id/exceptions',
    allow: ['approver'],
    summary: 'Accept a gap, or that a criterion is not met',
    body: requests.exceptionRequest,
    response: runView,
    handle: (context, { id, body }) => grantException(context, id, body),
  }),
  route({
    method: 'post',
    path: '/v1/runs/:id/signoffs',
    allow: ['approver', 'decider'],
    summary: 'Sign off a task',
    body: requests.signOffRequest,
    response: runView,
    handle: (context, { id, body }) => signOff(context, id, body),
  }),
  route({
    method: 'post',
    path: '/v1/runs/:id/undo',
    allow: ['approver'],
    summary: "Start a run that reverses this one's writes, or one of them, once its plan is approved",
    body: requests.undoRequest,
    response: runView,
    status: 201,
    handle: (context, { id, body }) => undo(context, id, body),
  }),
];
