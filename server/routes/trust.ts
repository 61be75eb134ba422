import { z } from 'zod';
import { adminEvent } from '../../core/schemas/admin-events.js';
import { eventsQuery } from '../../core/schemas/requests.js';
import * as schemas from '../../core/schemas/trust.js';
import { runView } from '../../core/schemas/views.js';
import { exportOf, getCheckpoint, listAdminEvents, verify } from '../../service/audit.js';
import { decodePayloads } from '../../service/privacy/codec.js';
import { eraseContent, holdingsOf, keep } from '../../service/privacy/erasure.js';
import { type Route, route } from '../route.js';

export const trustRoutes: Route[] = [
  route({
    method: 'post',
    path: '/v1/verification',
    summary: "Verify the tenant's trail, or one run's, and that the log extends earlier checkpoints",
    allow: ['auditor'],
    body: schemas.verifyRequest,
    response: schemas.verification,
    handle: (context, { body }) => verify(context, body),
  }),
  route({
    method: 'get',
    path: '/v1/checkpoint',
    summary: 'Read the signed checkpoint, and the keys that sign it, newest last',
    allow: ['auditor'],
    response: schemas.checkpointView,
    handle: (context) => getCheckpoint(context),
  }),
  route({
    method: 'get',
    path: '/v1/runs/:id/export',
    summary: 'Export a run and its descendants, with proofs, as JSON Lines',
    allow: ['auditor', 'reader'],
    query: schemas.exportQuery,
    response: z.string(),
    format: 'lines',
    handle: (context, { id, query }) => exportOf(context, id, query),
  }),
  route({
    method: 'get',
    path: '/v1/tenant/events',
    summary: "Read the tenant's own chain: tokens, locks, reads of content, exports, erasures and refusals",
    allow: ['auditor'],
    query: eventsQuery,
    response: z.object({ events: z.array(adminEvent), next: z.int().nullable() }),
    handle: (context, { query }) => listAdminEvents(context, query),
  }),
  route({
    method: 'post',
    path: '/v1/runs/:id/keep',
    summary: "Hold a run's content against expiry and erasure, or release it",
    allow: ['admin'],
    body: schemas.keepRequest,
    response: runView,
    handle: (context, { id, body }) => keep(context, id, body.keep),
  }),
  route({
    method: 'get',
    path: '/v1/holdings',
    summary: 'List what is held about a data subject',
    allow: ['auditor'],
    query: schemas.subjectQuery,
    response: schemas.holdings,
    handle: (context, { query }) => holdingsOf(context, query.subject),
  }),
  route({
    method: 'post',
    path: '/v1/erasures',
    summary: "Erase the content of a run, or of all a data subject's runs",
    allow: ['admin'],
    body: schemas.erasureRequest,
    response: schemas.erasure,
    handle: (context, { body }) => eraseContent(context, body),
  }),
  route({
    method: 'post',
    path: '/v1/codec/decode',
    summary: "Decode payloads, for Temporal's own UI",
    allow: ['reader'],
    body: schemas.payloads,
    response: schemas.payloads,
    handle: (context, { body }) => decodePayloads(context, body),
  }),
];
