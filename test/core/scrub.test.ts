import { afterEach, expect, test, vi } from 'vitest';
import { keepSecretsOf, learnEnvironment, learnSecret, scrubber, scrubJson } from '../../activities/gate/scrub.js';

afterEach(() => vi.unstubAllEnvs());

test.for([
  ['AWS_SECRET_ACCESS_KEY', '/aB3dEfGh1jKlMnOpQ', 'key=/aB3dEfGh1jKlMnOpQ;', 'key=[secret];'],
  ['DATABASE_URL', 'postgres://app:hunter2@db/app', 'postgres://app:hunter2@db/app', 'postgres://app:[secret]@db/app'],
  ['API_TOKEN', 'n1234567890abcdef', '\n1234567890abcdef \\n1234567890abcdef', '\n1234567890abcdef \\[secret]'],
  ['STRIPE_PUBLIC_KEY', 'pk_1234567890abcdef', 'pk_1234567890abcdef', 'pk_1234567890abcdef'],
  ['SORT_KEY', 'created', 'created', 'created'],
])('with %s', ([name, value, text, scrubbed]) => {
  vi.stubEnv(name, value);
  learnEnvironment();
  expect(JSON.parse(scrubJson(JSON.stringify(text)))).toBe(scrubbed);
});

test('a secret is scrubbed in each form that a vendor echoes, wherever a stream splits it', () => {
  for (const secret of ['k3y+with/marks=', 'bot:Tr0ub4dor&3']) learnSecret(secret);
  const echoed = Buffer.from('k3y+with/marks= k3y\\u002Bwith/marks= k3y%2Bwith%2Fmarks%3D Tr0ub4dor&3 k3y');
  for (let at = 0; at < echoed.length; at++) {
    const scrub = scrubber();
    expect(`${scrub(echoed.subarray(0, at))}${scrub(echoed.subarray(at), true)}`).toBe(`${'[secret] '.repeat(4)}k3y`);
  }
});

test('the secret of a call that is out outlasts any number of others', () => {
  const crowd = (name) => Array.from({ length: 300 }, (_, index) => learnSecret(`${name}-${index}`));
  const forget = keepSecretsOf('run_1');
  learnSecret('of-a-slow-call', 'run_1');
  crowd('meanwhile');
  expect(scrubJson('"of-a-slow-call"')).toBe('"[secret]"');
  forget();
  crowd('afterwards');
  expect(scrubJson('"of-a-slow-call"')).toBe('"of-a-slow-call"');
});
