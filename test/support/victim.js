// A worker that sends itself a signal at one point of the gate.
import { createLog, startRuntime } from 'ledgerun/worker';
import { crashAgent } from './crash-agents.js';

const { store, address, kind, url, point, signal } = JSON.parse(process.argv[2]);
let done = false;

function reached(here) {
  if (here !== point || done) return;
  done = true;
  process.kill(process.pid, signal);
}

const config = { agents: [crashAgent(kind, url, reached)] };
const { trail } = await startRuntime({ config, store, temporal: { address }, work: true, log: createLog('error') });

const targets = new Set();
function pointOf({ type, data }) {
  if (data.kind === (kind === 'model' ? 'model' : 'tool')) targets.add(data.operationId);
  const points = { 'call.prepared': 'admit', 'call.finished': 'record', 'approval.requested': 'ask' };
  return targets.has(data.operationId) && points[type];
}

const transaction = trail.database.transaction;
trail.database.transaction = (locks, work) =>
  transaction(locks, async (connection, now) => {
    const result = await work(connection, now);
    const [last] = await connection.execute('select body from events order by seq desc limit 1', []);
    if (last) reached(`${pointOf(JSON.parse(last.body))}: before commit`);
    return result;
  });
trail.journal.subscribe(({ events }) => {
  for (const { event } of events) reached(`${pointOf(event)}: after commit`);
});
console.log('ready');
