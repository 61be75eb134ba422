import { expect, test } from 'vitest';
import { z } from 'zod';
import { markedIn, sensitive } from '../../core/text/marks.js';
import { comesUpIn, masker, settledPart } from '../../core/text/masks.js';

const person = sensitive(z.object({ name: z.string() }));

test.for([
  [person.strict(), { name: 'SECRET' }],
  [person.partial(), { name: 'SECRET' }],
  [person.extend({ age: z.number() }).pick({ name: true }), { name: 'SECRET' }],
  [z.object({ name: z.string().pipe(sensitive(z.string())) }), { name: 'SECRET' }],
  [sensitive(z.record(z.string(), z.null())), { SECRET: null }],
])('a mark outlasts what is done with its schema: %#', ([schema, value]) => {
  expect(markedIn(schema, JSON.stringify(value)).map(([, marked]) => marked)).toEqual(['SECRET']);
});

test('values are masked in JSON within a string, in keys, and in the list of marks', () => {
  const marked = [
    ['pin', '4821'],
    ['age', '42'],
    ['iban', 'DE02120300000000202051'],
  ];
  const input = JSON.stringify({
    text: `Token:\nghp_${'a1'.repeat(18)}\nPIN:\n4821`,
    password: 'correcthorse',
    usd: 42,
  });
  expect(JSON.parse(masker(marked)(JSON.stringify({ input, marked, balances: { [marked[2][1]]: 5 } })))).toEqual({
    input: JSON.stringify({ text: 'Token:\n[masked]\nPIN:\n[masked]', password: '[masked]', usd: 42 }),
    marked: marked.map(([field]) => [field, '[masked]']),
    balances: { '[masked] 0': 5 },
  });
});

test('text that comes a character at a time is masked as the whole would be', () => {
  const text = 'Send Bearer abcdef0123456789xyz with api_key = hunter2hunter2 and password: hunter2hunter2 now. ';
  const mask = (piece) => JSON.parse(masker([])(JSON.stringify(piece)));
  let [shown, from] = ['', 0];
  for (let to = 1; to <= text.length; to++) {
    const piece = settledPart(text.slice(from, to));
    [shown, from] = [shown + mask(piece), from + piece.length];
  }
  expect(shown).toBe('Send Bearer [masked] with api_key = [masked] and password: [masked] now. ');
});

test.for([
  ['a diff', (value) => value.replace(/^/gm, '+')],
  ['a part of a diff', (value) => `-${value.split('\n')[1]}`],
  ['a path', encodeURIComponent],
  ['a form', (value) => String(new URLSearchParams({ to: value }))],
  ['JSON within JSON', (value) => JSON.stringify(JSON.stringify({ value }))],
  ['JSON in ASCII', (value) => JSON.stringify(value).replaceAll('ü', '\\u00fc')],
])('a value is masked in %s', ([, spell]) => {
  const value = 'Zoe "Z" Müller\r\n9 Mühlweg\nUlm';
  const shown = masker([['address', value]])(JSON.stringify(`404: ${spell(value)}`));
  expect(shown).not.toMatch(/Zoe|ller|hlweg|Ulm/);
  expect(shown).toMatch(/404: .*\[masked\]/);
});

test.for(['Ærø "7"', 'a\\b c', 'first "line"\nsecond', `${'x'.repeat(499)}😀 and more`])(
  'a value comes up wherever it would be masked, and nowhere else: %#',
  (value) => {
    for (const text of [value, JSON.stringify({ value }), encodeURIComponent(value), value.split('\n')[0]]) {
      const json = JSON.stringify({ text });
      expect([masker([['field', value]])(json) !== json, comesUpIn([json], value)]).toEqual([true, true]);
    }
    expect(comesUpIn(['{"text":"other"}'], value)).toBe(false);
  },
);
