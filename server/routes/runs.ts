import { z } from 'zod';
import { check } from '../../core/definitions/schema.js';
import { journalEvent } from '../../core/schemas/events.js';
import * as requests from '../../core/schemas/requests.js';
import * as views from '../../core/schemas/views.js';
import { Viewer } from '../../service/access/viewer.js';
import { approve, deny, withdraw } from '../../service/approvals/decisions.js';
import { getApproval, listApprovals } from '../../service/approvals/views.js';
import { readRun } from '../../service/context.js';
import { listEvents } from '../../service/runs/events.js';
import { launch } from '../../service/runs/launch.js';
import { closeConversation, sendMessage } from '../../service/runs/messages.js';
import { listOperations, listWrites, settle } from '../../service/runs/operations.js';
import { resumeRun } from '../../service/runs/resume.js';
import { revokeAll, revokeRun } from '../../service/runs/revoke.js';
import { streamRun } from '../../service/runs/stream.js';
import { awaitRun, getContent, getRun, listRuns } from '../../service/runs/views.js';
import { type Route, route } from '../route.js';

export const runRoutes: Route[] = [
  route({
    method: 'post',
    path: '/v1/runs',
    allow: ['launcher'],
    summary: 'Launch a run. Honours Idempotency-Key',
    body: requests.launchRequest,
    response: views.runView,
    status: 201,
    handle: (context, { body, header }) =>
      launch(context, body, {
        idempotencyKey: header('idempotency-key')?.replace(/^"(.*)"$/, '$1'),
        traceparent: header('traceparent'),
      }),
  }),
  route({
    method: 'get',
    path: '/v1/runs',
    allow: ['viewer', 'launcher'],
    summary: 'List runs, newest first',
    query: requests.runsQuery,
    response: views.runPage,
    handle: (context, { query }) => listRuns(context, query),
  }),
  route({
    method: 'get',
    path: '/v1/runs/:id',
    allow: ['viewer', 'launcher'],
    summary: 'Read a run. With `wait`, wait up to that many seconds until it ends or needs a person',
    query: requests.runQuery,
    response: views.runView,
    handle: (context, input) =>
      input.query.wait ? awaitRun(context, input.id, input.query.wait, input.signal) : getRun(context, input.id),
  }),
  route({
    method: 'get',
    path: '/v1/runs/:id/events',
    allow: ['viewer', 'launcher'],
    summary: "Read a run's journal",
    query: requests.eventsQuery,
    response: z.object({ events: z.array(journalEvent), next: z.int().nullable() }),
    handle: (context, { id, query }) => listEvents(context, id, query),
  }),
  route({
    method: 'get',
    path: '/v1/runs/:id/stream',
    allow: ['viewer', 'launcher'],
    summary: "Follow a run's journal, and with `text` its models' text, as server-sent events. Honours Last-Event-ID",
    query: requests.streamQuery,
    response: journalEvent,
    format: 'events',
    handle: async (context, { id, query, header, signal }) => {
      await readRun(context, id, (run) => query.text && new Viewer(context, run).requireReader());
      const { after } = check(requests.streamQuery, { after: header('last-event-id') || query.after }, 'Last-Event-ID');
      return streamRun(context, id, after, query.text, signal);
    },
  }),
  route({
    method: 'get',
    path: '/v1/runs/:id/operations',
    allow: ['viewer', 'launcher'],
    summary: "List a run's operations with their calls",
    query: requests.operationsQuery,
    response: views.operationPage,
    handle: (context, { id, query }) => listOperations(context, id, query),
  }),
  route({
    method: 'get',
    path: '/v1/runs/:id/content/:digest',
    allow: ['reader', 'launcher'],
    summary: 'Read content that an event points to',
    response: z.unknown(),
    format: 'json',
    handle: (context, { id, digest }) => getContent(context, id, digest),
  }),
  route({
    method: 'post',
    path: '/v1/runs/:id/messages',
    allow: ['launcher', 'admin'],
    summary: 'Send a message to a conversation',
    body: requests.messageRequest,
    response: views.runView,
    handle: (context, { id, body }) => sendMessage(context, id, body.text),
  }),
  route({
    method: 'post',
    path: '/v1/runs/:id/close',
    allow: ['launcher', 'admin'],
    summary: 'Close a conversation',
    response: views.runView,
    handle: (context, { id }) => closeConversation(context, id),
  }),
  route({
    method: 'post',
    path: '/v1/runs/:id/revoke',
    unlimited: true,
    allow: ['approver', 'launcher'],
    summary: 'Stop a run and its descendants',
    body: requests.reasonRequest,
    response: views.runView,
    handle: (context, { id, body }) => revokeRun(context, id, body.reason),
  }),
  route({
    method: 'post',
    path: '/v1/runs/:id/resume',
    allow: ['approver', 'budget'],
    summary: 'Let a paused run go on',
    body: requests.resumeRequest,
    response: views.runView,
    handle: (context, { id, body }) => resumeRun(context, id, body),
  }),
  route({
    method: 'get',
    path: '/v1/approvals',
    allow: ['viewer', 'decider', 'launcher'],
    summary: 'List approval requests, oldest first',
    query: requests.approvalsQuery,
    response: views.approvalPage,
    handle: (context, { query }) => listApprovals(context, query),
  }),
  route({
    method: 'get',
    path: '/v1/approvals/:id',
    allow: ['viewer', 'decider', 'launcher'],
    summary: 'Read an approval request',
    response: views.approvalView,
    handle: (context, { id }) => getApproval(context, id),
  }),
  route({
    method: 'post',
    path: '/v1/approvals/:id/approve',
    allow: ['approver', 'decider'],
    summary: 'Approve a request, or other arguments in its place',
    body: requests.approveRequest,
    response: views.approvalView,
    handle: (context, { id, body }) => approve(context, id, body),
  }),
  route({
    method: 'post',
    path: '/v1/approvals/:id/deny',
    allow: ['approver', 'decider'],
    summary: 'Deny a request. The model reads the reason',
    body: requests.denyRequest,
    response: views.approvalView,
    handle: (context, { id, body }) => deny(context, id, body),
  }),
  route({
    method: 'post',
    path: '/v1/approvals/:id/withdraw',
    allow: ['approver', 'decider'],
    summary: 'Take back an approval, a grant or a vote',
    body: requests.denyRequest,
    response: views.approvalView,
    handle: (context, { id, body }) => withdraw(context, id, body),
  }),
  route({
    method: 'post',
    path: '/v1/revocations',
    unlimited: true,
    allow: ['admin'],
    summary: 'Revoke every open run of an agent, initiator or work reference',
    body: requests.revocationRequest,
    response: views.revocation,
    handle: (context, { body }) => revokeAll(context, body),
  }),
  route({
    method: 'get',
    path: '/v1/writes',
    allow: ['viewer', 'launcher'],
    summary: 'List the operations that are writes, across runs',
    query: requests.writesQuery,
    response: views.operationPage,
    handle: (context, { query }) => listWrites(context, query),
  }),
  route({
    method: 'post',
    path: '/v1/operations/:id/settle',
    allow: ['settler'],
    summary: 'Say how a write with an unknown outcome ended',
    body: requests.settleRequest,
    response: views.operationView,
    handle: (context, { id, body }) => settle(context, id, body),
  }),
];
