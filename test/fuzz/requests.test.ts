import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { askingForUsage, boundOf, modelOf, usageIn, withoutUsage } from '../../activities/channels/proxy/model.js';
import { bytesOf, ParsedRequest, proxied } from '../../activities/channels/proxy/request.js';
import { retryAfterOf } from '../../core/decisions/classify.js';
import { climbs, fillPath, matchPath, segmentsOf } from '../../core/http/paths.js';
import { fromQuery, toQuery } from '../../core/http/query.js';
import { altered, awkwardJson, awkwardText, depth, inPieces, madeOf, TIMEOUT_MS } from './arbitraries.js';

vi.setConfig({ testTimeout: TIMEOUT_MS });

const completion = (json) =>
  new ParsedRequest(proxied('POST', '/v1/chat/completions', { 'content-type': 'application/json' }, Buffer.from(json)));
const isCount = (number) => Number.isSafeInteger(number) && number >= 0;

test('Retry-After gives a wait that is not negative, or none', async () => {
  const now = Date.UTC(2027, 0, 1);
  await fc.assert(
    fc.property(fc.nat(1e6), fc.constantFrom('retry-after', 'retry-after-ms'), awkwardText, (seconds, name, text) => {
      for (const value of [`${seconds}`, new Date(now + seconds * 1000).toUTCString()])
        expect(retryAfterOf({ 'retry-after': value }, now)).toBe(seconds * 1000);
      expect(retryAfterOf({ [name]: text }, now) ?? 0).toBeGreaterThanOrEqual(0);
    }),
    depth(),
  );
});

test('a value stays inside its segment of a path, and is read back', async () => {
  await fc.assert(
    fc.property(madeOf('/', '.', '..', '\\', '%2e', '?', '#', ';'), (id) => {
      const fill = () => fillPath('/v1/{id}/items', { id });
      if (id === '' || climbs(id)) return void expect(fill).toThrow('id is part of the path');
      expect(matchPath('/v1/{id}/items', segmentsOf(new URL(fill(), 'http://vendor.test').pathname))).toEqual({ id });
    }),
    depth(),
  );
});

test('a segment matches its template as the plain pattern for it would', async () => {
  const letters = (maxLength) => fc.string({ unit: fc.constantFrom('a', 'A', '-', '.'), maxLength });
  await fc.assert(
    fc.property(fc.array(letters(2), { minLength: 1, maxLength: 4 }), letters(8), (literals, segment) => {
      const joined = (between) => literals.reduce((all, literal, index) => all + between(`p${index}`) + literal);
      const template = joined((name) => `{${name}}`);
      fc.pre(template !== '');
      const pattern = joined((name) => `(?<${name}>\\S+)`).replaceAll('.', '\\.');
      const match = new RegExp(`^${pattern}$`, 'i').exec(segment);
      expect(matchPath(`/${template}`, [segment])).toEqual(match ? { ...match.groups } : undefined);
    }),
    depth(2000),
  );
});

test('a template may have an encoded character, and any name for a placeholder', () => {
  expect(matchPath('/pay%20runs/{1st}', segmentsOf('/Pay%20Runs/7'))).toEqual({ '1st': '7' });
});

test('a query is read back as it was written', async () => {
  const text = fc.oneof(fc.constant('__proto__'), madeOf('&', '=', '+', '%', '?', ' ', '['));
  await fc.assert(
    fc.property(fc.dictionary(text, fc.oneof(text, fc.array(text, { minLength: 2 }))), (values) => {
      expect(Object.entries(fromQuery(toQuery(values)))).toEqual(Object.entries(values));
    }),
    depth(),
  );
});

test("a process's body is passed on byte for byte, and only broken JSON is refused", async () => {
  const type = fc.constantFrom('', 'text/plain', 'application/json', 'application/x-www-form-urlencoded');
  const body = fc.oneof(
    fc.uint8Array(),
    awkwardText,
    awkwardJson.map((value) => JSON.stringify(value)),
  );
  await fc.assert(
    fc.property(type, body, awkwardText, (contentType, given, query) => {
      const bytes = Buffer.from(given);
      const raw = JSON.parse(JSON.stringify(proxied('POST', `/a?${query}`, { 'content-type': contentType }, bytes)));
      expect(bytesOf(raw) ?? Buffer.alloc(0)).toEqual(bytes);
      const parse = () => new ParsedRequest(raw, '/{name}');
      if (contentType === 'application/json' && raw.body && !raw.encoding && !isJson(raw.body))
        expect(parse).toThrow(SyntaxError);
      else expect(parse().params).toEqual({ name: 'a' });
    }),
    depth(),
  );
});

function isJson(text) {
  try {
    return JSON.parse(text) !== undefined;
  } catch {
    return false;
  }
}

test('a form is the same request under any boundary', async () => {
  const boundary = fc.stringMatching(/^[\w'()+.?$-]{20,40}$/);
  await fc.assert(
    fc.property(boundary, boundary, awkwardText, (one, other, text) => {
      const form = (mark) =>
        proxied(
          'POST',
          '/',
          { 'content-type': `multipart/form-data; boundary=${mark}` },
          Buffer.from(`--${mark}\r\n\r\n${text}\r\n--${mark}--`),
        );
      expect(form(one)).toEqual(form(other));
    }),
    depth(),
  );
});

test('any model call has a finite bound, and asking for its usage changes nothing else', async () => {
  const usual = { model: 'm', stream: true, max_tokens: 9, n: 1, prompt: ['a'], stream_options: { other: 1 } };
  await fc.assert(
    fc.property(altered(usual), fc.boolean(), ({ stream_options, ...body }, hasOptions) => {
      const request = completion(`${JSON.stringify(hasOptions ? { ...body, stream_options } : body)}\n`);
      fc.pre(modelOf(request) !== undefined);
      expect(Object.values(boundOf(request)).every(isCount)).toBe(true);
      const asking = askingForUsage(request);
      if (asking)
        expect(completion(asking).body).toEqual({
          ...request.body,
          stream_options: expect.objectContaining({ include_usage: true }),
        });
    }),
    depth(),
  );
  expect(`${askingForUsage(completion('{"stream":true,"seed":9223372036854775807}'))}`).toContain(
    ':9223372036854775807,',
  );
});

test('usage is whole counts or nothing, whatever a provider reports', async () => {
  const usage = { input_tokens: 2 ** 53 - 1, output_tokens: 1, cache_read_input_tokens: 1, input_tokens_details: {} };
  await fc.assert(
    fc.property(altered({ usage }), fc.constantFrom('openai', 'anthropic'), (data, api) => {
      const json = JSON.stringify(data);
      const whole = usageIn(api, { headers: {}, body: Buffer.from(json) });
      expect(Object.values(whole ?? {}).every(isCount)).toBe(true);
      const headers = { 'content-type': 'text/event-stream' };
      expect(usageIn(api, { headers, body: Buffer.from(`data: ${json}`) })).toEqual(whole);
    }),
    depth(),
  );
});

test('a stream loses its usage report and nothing else, however it is split', async () => {
  const said = madeOf('[DONE]', '\n\n', '"choices":[]', '"usage":{', 'é');
  const streams = fc.tuple(fc.array(said), fc.constantFrom('\n\n', '\r\n\r\n')).chain(([texts, end]) => {
    const events = texts.map((text) => `data: ${JSON.stringify({ choices: [{ text }] })}${end}`).join('');
    const sent = `${events}data: {"choices":[],"usage":{"prompt_tokens":1}}${end}data: [DONE]${end}`;
    return fc.tuple(inPieces(Buffer.from(sent)), fc.constant(`${events}data: [DONE]${end}`));
  });
  await fc.assert(
    fc.property(streams, ([pieces, expected]) => {
      const written = [];
      const write = withoutUsage((piece) => written.push(piece));
      for (const piece of pieces) write(piece);
      expect(Buffer.concat(written).toString()).toBe(expected);
    }),
    depth(),
  );
});
