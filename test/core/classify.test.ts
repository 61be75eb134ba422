import { expect, test } from 'vitest';
import { headersOf, manyRequests, requestIdOf, retryAfterOf, singleRequest } from '../../core/decisions/classify.js';
import { ToolError } from '../../core/errors.js';

const socket = (code) => new TypeError('fetch failed', { cause: { code } });

test.for([
  ['a refused connection', socket('ECONNREFUSED'), 'not-executed', 'connection'],
  ['a DNS failure', socket('ENOTFOUND'), 'not-executed', 'connection'],
  ['a reset', socket('ECONNRESET'), 'perhaps-executed', 'connection'],
  ['429', { status: 429 }, 'not-executed', 'rate_limit'],
  ['401', { statusCode: 401 }, 'rejected', 'permission_denied'],
  ['404', { response: { status: 404 } }, 'rejected', 'not_found'],
  ['408', { status: 408 }, 'perhaps-executed', 'timeout'],
  ['422', { status: 422 }, 'rejected', 'invalid_request'],
  ['503', { status: 503 }, 'perhaps-executed', 'server_error'],
  ['a timeout', new DOMException('', 'TimeoutError'), 'perhaps-executed', 'timeout'],
  ['an exit status', { status: 1 }, 'perhaps-executed', 'unexpected'],
  ['a thrown null', null, 'perhaps-executed', 'unexpected'],
])('%s', ([, error, ending, category]) => {
  expect(singleRequest(error)).toMatchObject({ ending, category });
  expect(manyRequests(error)).toMatchObject({ ending: 'perhaps-executed', category });
});

test('a ToolError is sure, whatever caused it', () => {
  expect(manyRequests(new ToolError('No.', { cause: { status: 500 } })).ending).toBe('rejected');
  expect(manyRequests(new ToolError('Later.', { retryAfterMs: 5 }))).toMatchObject({
    ending: 'not-executed',
    retryAfterMs: 5,
  });
});

test.for([
  [{ 'retry-after': '120' }, 120_000],
  [{ 'retry-after': 'Sat, 02 Jan 2027 07:00:30 GMT' }, 30_000],
  [{ 'retry-after': 'Sat, 02 Jan 2027 06:00:00 GMT' }, 0],
  [{ 'retry-after': '9', 'retry-after-ms': '250' }, 250],
  [{ 'retry-after': 'soon' }, undefined],
  [{}, undefined],
])('the wait that %j asks for', ([headers, ms]) => {
  expect(retryAfterOf(headers, Date.parse('2027-01-02T07:00:00Z'))).toBe(ms);
});

test('a request id is found in the headers of a wrapped error', () => {
  const error = new Error('Failed.', { cause: { response: { headers: new Headers({ 'Request-Id': 'req_1' }) } } });
  expect(requestIdOf(headersOf(error))).toBe('req_1');
});
