import { expect, test } from 'vitest';
import { z } from 'zod';
import { cut } from '../../core/json.js';
import { markedIn, sensitive } from '../../core/text/marks.js';
import { marksIn, masker, settledPart } from '../../core/text/masks.js';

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

test('a value is masked up to a cut, also around another, and on one line', () => {
  const note = 'Zoe Miller has…  "hepatitis" 😷\nand asks for discretion.';
  const mask = masker([
    ['note', note],
    ['name', 'Zoe Miller'],
  ]);
  const shown = (text) => JSON.parse(mask(JSON.stringify(text)));
  for (let length = 9; length <= note.length + 6; length++)
    expect(shown(cut(`Note: ${note} End.`, length))).toMatch(/^Note: \[masked\]\ufffd?\n\[cut: /);
  expect(shown(`Note: ${note.replace(/\s+/g, ' ').slice(0, 35)}… Wait…`)).toBe('Note: [masked]… Wait…');
});

test('a text has only the marks that mask something in it', () => {
  const marked = [
    ['name', 'Ærø "7"'],
    ['age', '42'],
    ['pin', '482'],
  ];
  const found = (value) => marksIn([JSON.stringify(value)], marked).map(([field]) => field);
  expect([{ age: 42 }, { usd: 42, id: 'x4821' }, encodeURIComponent(marked[0][1])].map(found)).toEqual([
    ['age'],
    [],
    ['name'],
  ]);
});

test('cut values are found among many that begin alike', () => {
  const ibans = Array.from({ length: 1000 }, (_, index) => `DE02120300${String(index).padStart(6, '0')}2051`);
  const text = ibans.map((iban, index) => `${iban.slice(0, 5 + (index % 15))}… DE03… `).join('');
  expect(JSON.parse(masker(ibans.map((iban) => ['iban', iban]))(JSON.stringify(text)))).toBe(
    '[masked]… DE03… '.repeat(1000),
  );
});
