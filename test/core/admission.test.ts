import { expect, test } from 'vitest';
import { decide } from '../../core/decisions/admission.js';
import { emptyMeter } from '../../core/state/charges.js';
import { begin } from '../../core/state/fold.js';

const EVENING = Date.parse('2027-01-02T23:00:00Z');
const proposal = {
  facts: { operationId: 'op_1', kind: 'model', name: 'm' },
  versions: {},
  reserve: { tokens: 10, nanoUsd: 10 },
};
const account = (owner, budget, meter) => ({ owner, queue: owner, budget, meter: { ...emptyMeter, ...meter } });

function decideWith(around, state = {}, fields = {}) {
  const run = { ...begin({ runId: 'run_1', time: '2027-01-02T23:00:00Z', data: { budget: {} } }, 'hash'), ...state };
  return decide(run, { ...proposal, ...fields }, { accounts: [], slots: [], ...around }, EVENING);
}

test.for([
  ['fits exactly', { nanoUsd: 20 }, { nanoUsd: 5, heldNanoUsd: 5 }, 'admit'],
  ['may fit once open calls have settled', { nanoUsd: 19 }, { nanoUsd: 5, heldNanoUsd: 5 }, 'queue'],
  ['cannot fit, while a call is open', { tokens: 10 }, { tokens: 5, heldTokens: 1 }, 'queue'],
  ['cannot fit', { tokens: 14 }, { tokens: 5 }, 'pause'],
  ['has no step left', { steps: 3 }, { steps: 3 }, 'pause'],
  ['has no time left', { timeMs: 5 }, { timeMs: 5 }, 'pause'],
  ['may make no error, and has made none', { errors: 0 }, {}, 'admit'],
  ['may make no error, and has made one', { errors: 0 }, { errors: 1 }, 'pause'],
])("a call that %s in an ancestor's budget", ([, budget, meter, kind]) => {
  expect(decideWith({ accounts: [account('run_1', {}, {}), account('run_0', budget, meter)] }).kind).toBe(kind);
});

test("a run that its tenant's budget paused looks again by itself, and goes on once there is room", () => {
  const pause = { type: 'budget.reached', data: { owner: 'tenant', limit: 'usd', needed: 10 } };
  const on = (meter, since = '23:00') =>
    decideWith(
      { accounts: [account('tenant', { nanoUsd: 100 }, meter)] },
      { pause: { ...pause, time: `2027-01-02T${since}:00Z` } },
    );
  // Ever less often, and at midnight at the latest.
  expect(['22:59', '22:40', '08:00'].map((since) => on({ nanoUsd: 95 }, since).forMs / 60_000)).toEqual([5, 20, 60]);
  expect(decideWith({}, { pause })).toEqual({ kind: 'resume' });
  expect(on({})).toEqual({ kind: 'resume' });
});

test('the end of a run outranks everything else', () => {
  const around = { accounts: [account('run_1', { steps: 0 }, {})], slots: [{ open: 1, limit: 1 }] };
  expect(decideWith(around, { end: { status: 'revoked' } })).toMatchObject({ kind: 'deny', reason: 'revoked' });
});

test.for([
  ['never left', { ending: 'not-executed', error: { category: 'target_changed' } }, 'admit'],
  ['may have left', { ending: 'perhaps-executed' }, 'deny'],
])('the age of a key, where a call of two days ago %s', ([, finished, kind]) => {
  const facts = { operationId: 'op_1', kind: 'tool', name: 'pay', effect: 'irreversible' };
  const call = (startedAt, end) => ({ startedAt, finished: end, prepared: { versions: {} } });
  const calls = [call(EVENING - 2 * 86_400_000, finished), call(EVENING, { ending: 'perhaps-executed' })];
  const operations = new Map([['op_1', { ...facts, status: 'retrying', calls }]]);
  expect(decideWith({}, { operations }, { facts, retry: { keyTtlMs: 86_400_000 } }).kind).toBe(kind);
});
