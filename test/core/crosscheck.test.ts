import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { readAuditLog } from '../../cli/local/audit-log.js';
import { crosscheck } from '../../core/crosscheck.js';
import { test } from '../support/runtime.js';

const call = (id, fields = {}) => ({
  ...{
    id,
    callId: id,
    operationId: `op_${id}`,
    at: `2027-01-01T00:00:0${id}Z`,
    effect: 'irreversible',
    externalPrincipal: 'prod',
  },
  ...{
    idempotencyKey: `k${id}`,
    vendorRequestId: `r${id}`,
    ending: 'succeeded',
    status: null,
    operationStatus: 'succeeded',
    ...fields,
  },
});
const doubt = { vendorRequestId: null, ending: 'perhaps-executed', operationStatus: 'unknown' };
const retried = [call('1', doubt), call('2', { ...doubt, operationId: 'op_1', idempotencyKey: 'k1' })];

test.for([
  [
    'the same time and no id',
    [{ fields: { time: '2027-01-01T00:00:01Z' } }],
    [call('1')],
    { matches: [], foreign: [{}], missing: [{}] },
  ],
  [
    'our key on a request that we did not send',
    [
      { requestId: 'x', key: 'k1' },
      { requestId: 'r1', key: 'k1' },
    ],
    [call('1')],
    { matches: [{ by: 'requestId' }], foreign: [{ entry: { requestId: 'x' } }] },
  ],
  ['more lines with a key than calls', [{ key: 'k1' }, { key: 'k1' }], [call('1')], { matches: [{}], foreign: [{}] }],
  [
    'one request on two lines',
    [{ requestId: 'r1' }, { requestId: 'r1' }],
    [call('1')],
    { matches: [{}, {}], foreign: [] },
  ],
  [
    'a call that never left',
    [{ key: 'k1' }],
    [call('1', { ending: 'not-executed' })],
    { matches: [], foreign: [{}], missing: [] },
  ],
  [
    'calls that the log lacks',
    [{ key: 'k1' }, { key: 'k3' }],
    [...'1234'].map((id) => call(id)),
    { missing: [{ amid: true }, { amid: false }] },
  ],
  [
    'reads and other accounts',
    [{ key: 'k1' }],
    [call('1'), call('2', { effect: 'read' }), call('3', { externalPrincipal: 'test' })],
    { missing: [], readsLeftOut: 1 },
  ],
  ['a success in doubt', [{ key: 'k1', status: '201 Created' }], retried, { settles: [{ outcome: 'succeeded' }] }],
  ['one of two attempts refused', [{ key: 'k1', status: '400' }], retried, { settles: [{ outcome: null }] }],
  [
    'both attempts refused',
    Array(2)
      .fill(0)
      .map(() => ({ key: 'k1', status: '400' })),
    retried,
    { settles: [{ outcome: 'failed' }] },
  ],
  [
    'a rate limit and then a success, newest first',
    [
      { key: 'k1', status: '200' },
      { key: 'k1', status: '429' },
    ],
    [call('1', { ...doubt, ending: 'not-executed', status: 429 }), retried[1]],
    { settles: [{ outcome: 'succeeded' }] },
  ],
  ['a server error', [{ key: 'k1', status: '500' }], [call('1', doubt)], { settles: [{ outcome: null }] }],
])('crosscheck: %s', ([, entries, calls, found]) => {
  expect(crosscheck(entries, calls)).toMatchObject(found);
});

const read = (folder, text, columns = {}) => {
  writeFileSync(join(folder, 'log'), text);
  return readAuditLog(join(folder, 'log'), columns).map(({ requestId, key }) => [requestId, key]);
};

test.for([
  'request_id,idempotency_key\nr1,k1\n9007199254740993,\n',
  '\ufeffsep=;\r\nLog, January\r\n\r\n Request ID ;Note;Idempotency-Key\r\nr1;"a;\nb";"""k1"""\r\n;;\r\n9007199254740993;;N/A',
  'REQUEST_ID\tIDEMPOTENCY_KEY\rr1\tk1\rREQUEST_ID\tIDEMPOTENCY_KEY\r9007199254740993',
  '[{"request":{"id":"r1","idempotency_key":"k1"}},{"request":{"id":9007199254740993,"idempotency_key":null}}]',
  '{"has_more":false,"data":[{"requestId":"r1","idempotencyKey":"k1"},{"requestId":"9007199254740993"}]}',
  '{"requestID":"r1","idempotencyKey":"k1"}\r\n\r\n{"requestID":9007199254740993}\r\n',
  '{"has_more":true,"data":[{"requestId":"r1","idempotencyKey":"k1"}]}\n{"data":[{"requestId":"9007199254740993"}]}',
  '| request_id | idempotency_key |\n|---|:--|\n| r1 | k1 |\n| 9007199254740993 | |',
  'request_id,count,idempotency_key\nr1,1,k1\n9007199254740993,1,\nTotal,2,',
])('a log is read as it was exported: %j', (text, { folder }) => {
  expect(read(folder, text)).toEqual([
    ['r1', 'k1'],
    ['9007199254740993', undefined],
  ]);
});

test.for([
  ['when,what\n1,2', {}, /Name one with --request-id.*when, what/],
  ['request_id\nr1', { key: 'token' }, /no column "token"/],
  ['request_id,Request ID\n1,2', {}, /could each be meant/],
  ['note,request_id\na,b,r1', {}, /Line 2 has more cells/],
  ['request_id\n9.0072E+15', {}, /spreadsheet has rounded/],
  ['{"request_id":1}\n{', {}, /Line 2 is not valid JSON/],
  [Buffer.from('\ufeffrequest_id', 'utf16le'), {}, /not UTF-8/],
])('a log that is unclear is refused: %j', ([text, columns, message], { folder }) => {
  expect(() => read(folder, text, columns)).toThrow(message);
});
