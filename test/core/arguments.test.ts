import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { asMeant, parseArguments } from '../../core/arguments.js';

let clock = 0;
const tool = {
  input: z.object({
    to: z.string().trim().toLowerCase(),
    iban: z.string().transform((text) => text.replaceAll(' ', '')),
    amount: z.coerce.number(),
    memo: z.string(),
    due: z.string().transform(() => new Date(clock++)),
    tags: z.record(z.string(), z.string().toUpperCase()),
    reference: z.string().default(() => randomUUID()),
  }),
};
const first = { to: 'a@b.example', iban: 'DE0012', amount: 12.5, memo: 'a.b', due: 'in an hour', tags: { k: 'A' } };
const meant = async (args) => asMeant(tool, await parseArguments(tool, JSON.stringify(args)));

test.for([[{}], [{ to: ' A@B.example ' }], [{ iban: 'DE00 12' }], [{ amount: '12.5' }], [{ tags: { k: 'a' } }]])(
  'beside generated values, a call with %j is the same',
  async ([change]) => expect(await meant({ ...first, ...change })).toEqual(await meant(first)),
);

test.for([[{ to: 'ab@example' }], [{ amount: 125 }], [{ memo: 'A.b' }], [{ due: 'tomorrow' }], [{ reference: 'r' }]])(
  'and one with %j is another',
  async ([change]) => expect(await meant({ ...first, ...change })).not.toEqual(await meant(first)),
);
