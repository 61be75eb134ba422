import { expect, test } from 'vitest';
import { typedNumber, typedValue } from '../../core/text/typed.js';

test('a number is read with a point or a comma', () => {
  const typed = ['12,50', ' 12.5 ', '-3', '0,125', '1234.567', '1.2340'];
  expect(typed.map((text) => typedNumber('amount', text))).toEqual([12.5, 12.5, -3, 0.125, 1234.567, 1.234]);
});

test.for(['1.234', '1,234', '1.234,50', '1 234', '$5', '1e3', '', '9007199254740993'])('%j is no amount', (text) => {
  expect(() => typedNumber('amount', text)).toThrow(/Write amount/);
});

test('an id that looks like a number stays as it was typed', () => {
  const ids = ['12345678901234567890', '2027.10', '4711e23', '007', 'dep_1'];
  expect([...ids, '17', '{"id":1}'].map(typedValue)).toEqual([...ids, 17, { id: 1 }]);
});
