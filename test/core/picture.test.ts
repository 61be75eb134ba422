import { expect, test } from 'vitest';
import { z } from 'zod';
import { jsonSchemaOf } from '../../core/definitions/schema.js';
import { pictureOf, revive } from '../../core/picture.js';

class Money {
  constructor(cents) {
    this.cents = cents;
  }
}

test.for([
  [new Date(0), '1970-01-01T00:00:00.000Z'],
  [12n, '12'],
  [Number.NaN, 'NaN'],
  [new Map([['a', new Set([1n])]]), [['a', ['1']]]],
  [new URL('https://vendor.example/a'), 'https://vendor.example/a'],
  [new Money(5n), { cents: '5' }],
])('%s has a picture, from which it comes back', ([value, picture]) => {
  expect(pictureOf({ list: [value] })).toEqual({ list: [picture] });
  expect(revive({ list: [picture], n: 1 }, { list: [value], n: 2 })).toEqual({ list: [value], n: 1 });
});

test('what a picture would hide has none, and no other object passes for the one in a picture', () => {
  expect(() => pictureOf({ hidden: new WeakMap() })).toThrow(/WeakMap has no fields/);
  expect(() => pictureOf({ later: () => 1 })).toThrow(/Function has no fields/);
  expect(() => revive({ cents: 5 }, new Money(6))).toThrow();
});

test('a model is told the defaults that are fixed, and no sample of a generated one', () => {
  const input = z.object({
    default: z.string().default('a'),
    list: z.array(z.object({ id: z.number().default(Math.random) })),
  });
  const { properties } = jsonSchemaOf(input);
  expect([properties.default, properties.list.items.properties.id]).toEqual([
    { type: 'string', default: 'a' },
    { type: 'number' },
  ]);
});
