import { execFileSync } from 'node:child_process';
import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { learnSecret, scrubber, scrubJson, scrubText } from '../../activities/gate/scrub.js';
import { brief } from '../../cli/output/text.js';
import { duration, toMs } from '../../core/duration.js';
import { quotesIn, standsIn } from '../../core/evidence/quotes.js';
import { parseExactly } from '../../core/json.js';
import { MASKED, maskAll, masker, settledPart } from '../../core/text/masks.js';
import { quote } from '../../core/text/shell.js';
import { safe, safeLines } from '../../core/text/visible.js';
import { awkwardJson, awkwardText, depth, inPieces, madeOf, TIMEOUT_MS } from './arbitraries.js';

vi.setConfig({ testTimeout: TIMEOUT_MS });

test('parseExactly keeps the digits of a large integer, and agrees with JSON.parse on all else', async () => {
  const text = madeOf('"', '\\', ':', ',', '[', '12345678901234567890', '-', ' ');
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 3 },
      fc
        .bigInt({ min: -(10n ** 25n), max: 10n ** 25n })
        .map((n) => [`${n}`, Number.isSafeInteger(Number(n)) ? Number(n) : `${n}`]),
      fc.oneof(text, fc.double({ noNaN: true, min: 1e-30, max: 1e15 })).map((one) => [JSON.stringify(one), one]),
      fc.array(tie('tree')).map((all) => [`[${all.map(([json]) => json).join(', ')}]`, all.map(([, one]) => one)]),
      fc.tuple(text, tie('tree')).map(([key, [json, one]]) => [`{${JSON.stringify(key)}:\n${json}}`, { [key]: one }]),
    ),
  }));
  await fc.assert(
    fc.property(tree, ([json, value]) => void expect(parseExactly(json)).toEqual(value)),
    depth(),
  );
});

test('parseExactly takes a string with millions of escapes', () => {
  expect(parseExactly(`[12345678901234567890,"${'\\n'.repeat(6e6)}"]`)[0]).toBe('12345678901234567890');
});

test('a marked value is masked wherever it stands, and the rest stays JSON', async () => {
  const value = madeOf('"', '\\', '.', '(', '$', '\n', 'é').map((text) => `PIN${text}-0417`);
  await fc.assert(
    fc.property(value, awkwardText, awkwardJson, (pin, around, other) => {
      const json = JSON.stringify([other, around + pin + around, JSON.stringify({ pin }), { [pin]: 1 }]);
      const masked = masker([['pin', pin]])(json);
      expect(JSON.parse(masked)).toHaveLength(4);
      expect(masked).not.toContain('-0417');
    }),
    depth(),
  );
});

test('no start of a text shows a secret that the whole text hides', async () => {
  const secret = fc.constantFrom('sk-ZZZZ1234ZZZZ1234ZZZZ', 'Bearer ZZZZ1234ZZZZ1234ZZZZ', 'password: ZZZZ1234ZZZZ');
  await fc.assert(
    fc.property(madeOf(' ', '\n', 'key', '=', 'é'), secret, fc.nat(60), (before, one, length) => {
      const start = `${before} ${one} and so on`.slice(0, length);
      expect(start.startsWith(settledPart(start))).toBe(true);
      expect(masker([])(JSON.stringify(settledPart(start)))).not.toContain('ZZZZ');
    }),
    depth(),
  );
});

test('masks take a word of megabytes, and JSON of any depth', () => {
  const mask = masker([]);
  const deep = `${'['.repeat(10_000)}"sk-ZZZZ1234ZZZZ1234ZZZZ"${']'.repeat(10_000)}`;
  const masked = [mask(`"sk-${'A'.repeat(1e7)}"`), mask(deep), maskAll(deep)];
  expect(masked.map((json) => JSON.parse(json))).toEqual([MASKED, MASKED, MASKED]);
});

test('a secret is scrubbed alike however its bytes are split, and from JSON without breaking it', async () => {
  const secret = 'nabab/ab"+é-7f3a91';
  learnSecret(secret);
  const text = madeOf(secret, secret.slice(0, 5), secret.slice(5), encodeURIComponent(secret), '\\', '\n');
  await fc.assert(
    fc.property(
      text.chain((whole) => inPieces(Buffer.from(whole))),
      (pieces) => {
        const [scrub, whole] = [scrubber(), Buffer.concat(pieces).toString()];
        const scrubbed = Buffer.concat([
          ...pieces.map((piece) => scrub(piece)),
          scrub(Buffer.alloc(0), true),
        ]).toString();
        expect(scrubbed).not.toContain(secret);
        expect([scrubbed, JSON.parse(scrubJson(JSON.stringify(whole)))]).toEqual([scrubText(whole), scrubText(whole)]);
      },
    ),
    depth(),
  );
});

test('each quotation that is found stands in its statement', async () => {
  await fc.assert(
    fc.property(madeOf('"', '“', '”', '„', '«', '»', ' ', '.', 'a', '\n'), (given) => {
      // A mark could combine with the quotation mark before it.
      const statement = given.replace(/\p{M}/gu, '');
      expect(quotesIn(statement).filter((one) => !standsIn(one, statement))).toEqual([]);
      expect(quotesIn(`"It is so." ${statement}`)[0]).toBe('It is so');
    }),
    depth(),
  );
});

test('a shell reads each quoted word back as it was', async () => {
  const word = madeOf("'", '"', '\\', '$HOME', '`', '\n', '*', ' ', '!', '~', ';').map((one) =>
    one.replaceAll('\0', ''),
  );
  const words = await fc.sample(word, depth());
  const output = execFileSync('sh', { input: `printf '%s\\0' ${words.map(quote).join(' ')}`, encoding: 'utf8' });
  expect(output.split('\0').slice(0, -1)).toEqual(words);
});

test('a duration is whole milliseconds above zero, or is refused', async () => {
  const units = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
  await fc.assert(
    fc.property(fc.integer({ min: 1, max: 3650 }), fc.constantFrom(...Object.keys(units)), (count, unit) => {
      expect(toMs(duration.parse(`${count}${unit}`))).toBe(count * units[unit]);
    }),
    depth(),
  );
  await fc.assert(
    fc.property(fc.oneof(madeOf('1', '.', '-', 'e', 's', 'y', ' '), awkwardJson, fc.double()), (value) => {
      const { success } = duration.safeParse(value);
      expect(!success || (Number.isSafeInteger(toMs(value)) && toMs(value) > 0)).toBe(true);
    }),
    depth(),
  );
});

test('nothing that drives a terminal or hides text gets through', async () => {
  const hidden = /[\p{C}\p{Zl}\p{Zp}](?<![\p{Co}\p{Cn}])/u;
  await fc.assert(
    fc.property(madeOf('\x1b[2J', '\x9b', '\r', '\n', '\t', '\u202e', '\u2028', '\u{e0041}', '😀'), (text) => {
      expect(safe(text) + brief(text, 9) + safeLines(text, true).replace(/[\n\t]/g, '')).not.toMatch(hidden);
      expect(safe(safe(text))).toBe(safe(text));
      expect(brief(text, 9).length).toBeLessThanOrEqual(9);
    }),
    depth(),
  );
});
