import { expect, test } from 'vitest';
import { judge, retryPolicy } from '../../core/decisions/outcome.js';

const endings = { N: 'not-executed', R: 'rejected', P: 'perhaps-executed', S: 'succeeded' };

/** Judges the last of `history`, a letter for each call's ending. */
function last(kind, history, { end, run = {}, policy } = {}) {
  const calls = [...history].map((letter) => ({
    prepared: { idempotent: kind === 'idempotent' },
    finished: { ending: endings[letter] },
  }));
  const call = calls.at(-1);
  const { ending } = call.finished;
  call.finished = undefined;
  const operation = { effect: kind === 'read' ? 'read' : 'irreversible', status: 'calling', calls };
  return judge(run, operation, call, { ending, ...end }, retryPolicy(policy), 0);
}

test.for([
  ['read', 'N', 'failed', 'retry'],
  ['read', 'R', 'failed', 'report'],
  ['read', 'P', 'failed', 'retry'],
  ['read', 'PPPP', 'failed', 'report'],
  ['idempotent', 'N', 'failed', 'retry'],
  ['idempotent', 'R', 'failed', 'report'],
  ['idempotent', 'P', 'unknown', 'retry'],
  ['idempotent', 'PN', 'unknown', 'retry'],
  ['idempotent', 'PR', 'unknown', 'settle'],
  ['idempotent', 'PNNN', 'unknown', 'settle'],
  ['idempotent', 'PS', 'succeeded', 'continue'],
  ['other', 'N', 'failed', 'retry'],
  ['other', 'NNNN', 'failed', 'report'],
  ['other', 'R', 'failed', 'report'],
  ['other', 'NP', 'unknown', 'settle'],
])('%s after %s: %s, %s', ([kind, history, outcome, reaction]) => {
  expect(last(kind, history)).toMatchObject({ outcome, reaction });
});

test('a 409 is retried only for a key that may be in progress', () => {
  expect(last('idempotent', 'PR', { end: { status: 409 } }).reaction).toBe('retry');
  expect(last('idempotent', 'R', { end: { status: 409 } }).reaction).toBe('report');
});

test('the wait doubles up to its cap, and the vendor may ask for more, within reason', () => {
  const policy = { attempts: 10, delay: '1s', maxDelay: '3s' };
  expect(['N', 'NN', 'NNN'].map((history) => last('read', history, { policy }).retryInMs)).toEqual([1000, 2000, 3000]);
  expect(last('read', 'N', { policy, end: { retryAfterMs: 60_000 } }).retryInMs).toBe(60_000);
  expect(last('read', 'N', { policy, end: { retryAfterMs: 1e12 } }).reaction).toBe('report');
});

test('an ended run gets no retry, and its doubt stays', () => {
  expect(last('idempotent', 'P', { run: { end: {} } })).toEqual({ outcome: 'unknown', reaction: 'settle' });
});
