import { afterEach, expect, test, vi } from 'vitest';
import { learnEnvironment, scrubJson } from '../../activities/gate/scrub.js';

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
