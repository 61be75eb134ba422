import { expect, test } from 'vitest';
import { canonical } from '../../trail/keys/crypto.js';
import { readShared } from './data.js';

test.for(['arrays', 'french', 'structures', 'unicode', 'values', 'weird'])('RFC 8785: %s', (name) => {
  expect(canonical(JSON.parse(readShared(`vectors/jcs/input/${name}.json`)))).toBe(
    readShared(`vectors/jcs/output/${name}.json`),
  );
});

test('RFC 8785: numbers', () => {
  for (const { ieee754, expected } of JSON.parse(readShared('vectors/jcs/numbers.json'))) {
    const number = Buffer.from(ieee754, 'hex').readDoubleBE();
    if (expected === null) expect(() => canonical(number)).toThrow();
    else expect(canonical(number)).toBe(expected);
  }
});
