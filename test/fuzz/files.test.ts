import { hash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, vi } from 'vitest';
import { readAuditLog } from '../../cli/local/audit-log.js';
import { readCases } from '../../replay/eval/cases.js';
import { fromExport } from '../../replay/sources.js';
import { mintRunToken, readRunToken } from '../../service/gateway/run-token.js';
import { endText, lineOf } from '../../trail/export/format.js';
import { verifyExport } from '../../trail/export/verify.js';
import { newId } from '../../trail/ids.js';
import { checkpointText, openCheckpoint, signerOf, signNote, verifierOf } from '../../trail/seal/notes.js';
import { call, tool } from '../support/evidence.js';
import { archived, exported } from '../support/exports.js';
import { agent, report, test } from '../support/runtime.js';
import { openTrail } from '../support/trail.js';
import {
  altered,
  awkwardJson,
  awkwardText,
  depth,
  inPieces,
  madeOf,
  mutated,
  TIMEOUT_MS,
  unlessRefused,
} from './arbitraries.js';

vi.setConfig({ testTimeout: TIMEOUT_MS });

const signer = signerOf('example.test/log', Buffer.alloc(32, 1));

test('a checkpoint opens as it was signed, and not once it is changed', async () => {
  const signed = fc.tuple(fc.nat(), fc.uint8Array({ minLength: 32, maxLength: 32 })).chain(([size, root]) => {
    const checkpoint = { origin: signer.name, size, root: Buffer.from(root) };
    const note = signNote(checkpointText(checkpoint), [signer]);
    return fc.tuple(fc.constant({ checkpoint, note }), mutated(Buffer.from(note)));
  });
  await fc.assert(
    fc.property(signed, ([{ checkpoint, note }, changed]) => {
      expect([note, `${changed}`].map((one) => openCheckpoint(one, [signer]))).toEqual([checkpoint, undefined]);
    }),
    depth(),
  );
  expect(openCheckpoint(`a\n1\n${'A'.repeat(43)}=\n${'a\n'.repeat(5e6)}\n— a AAAA\n`, null)).toBeUndefined();
});

test('a changed verifier key is refused, or is still that key', async () => {
  await fc.assert(
    fc.property(fc.oneof(mutated(Buffer.from(signer.text)), awkwardText), async (text) => {
      const { name, publicKey } = (await unlessRefused(() => verifierOf(`${text}`))) ?? signer;
      expect([name, publicKey.equals(signer.publicKey)]).toEqual([signer.name, true]);
    }),
    depth(),
  );
});

test("a run's token is found in any wrapping, and a changed one names no other run", async ({ defer, folder }) => {
  const { keyring } = await openTrail({ defer, folder });
  const meant = { runId: newId('run'), credential: 'vendor' };
  const token = mintRunToken(keyring, meant);
  await fc.assert(
    fc.property(awkwardText, mutated(Buffer.from(token)), (around, changed) => {
      expect(readRunToken(keyring, around + token + around)).toEqual(meant);
      expect(readRunToken(keyring, `${changed}`)).toEqual(changed.includes(token) ? meant : undefined);
    }),
    depth(),
  );
});

test('an export verifies however it is split, and never once it is changed', async ({ start }) => {
  const child = agent(
    tool('look', () => ({ found: 1 })),
    [call('look'), report],
    { name: 'child' },
  );
  const runtime = await start(agent([], [call('child', { task: 'Look.' }), report], { agents: [child] }));
  const { id } = await runtime.run('agent', 'Go.');
  await archived(expect, runtime, id);
  const file = Buffer.from(await exported(runtime.client, id, { content: true }));
  const keys = runtime.trail.log.signers;
  await runtime.stop();

  const lines = `${file}`.split(/(?<=\n)/);
  const edited = fc.noBias(fc.nat(lines.length - 2)).chain((at) =>
    fc
      .oneof(
        altered(JSON.parse(lines[at])).map((line) => `${JSON.stringify(line)}\n`),
        fc.constantFrom('', ...lines),
      )
      .filter((line) => line !== lines[at])
      .map((line) => lines.with(at, line)),
  );
  await fc.assert(
    fc.property(inPieces(file), async (pieces) => (await verifyExport(pieces, keys)).ok),
    depth(20),
  );
  await fc.assert(
    fc.property(
      fc.oneof(
        mutated(file),
        edited.map((all) => Buffer.from(all.join(''))),
      ),
      async (changed) => {
        expect(await verifyExport([changed], keys)).toMatchObject({ ok: false, faults: [expect.anything()] });
      },
    ),
    depth(300),
  );
  // Replay asks for no key, so anyone can give a changed file a last line that fits it.
  await fc.assert(
    fc.property(edited, async (all) => {
      const body = all.slice(0, -1).join('');
      const resigned = Buffer.from(
        body + lineOf({ $: 'end', note: signNote(endText(hash('sha256', body)), [signer]) }),
      );
      expect((await unlessRefused(() => fromExport(resigned)))?.state.id ?? id).toBe(id);
    }),
    depth(),
  );
});

test("a vendor's log gives the same ids as CSV, JSON and JSON Lines", async ({ folder }) => {
  const rows = fc.array(
    fc.record({ request_id: fc.stringMatching(/^req_\w{1,9}$/), note: madeOf(',', ';', '"', '\n', '|', 'a') }),
    { minLength: 1 },
  );
  await fc.assert(
    fc.property(rows, fc.constantFrom(',', ';', '\t', '|'), (entries, delimiter) => {
      const cell = (text) => `"${text.replaceAll('\0', '').replaceAll('"', '""')}"`;
      const table = [['request_id', 'note'], ...entries.map(({ request_id, note }) => [request_id, cell(note)])];
      const files = {
        csv: table.map((row) => row.join(delimiter)).join('\r\n'),
        json: JSON.stringify({ data: entries }),
        jsonl: entries.map((entry) => JSON.stringify(entry)).join('\n'),
      };
      for (const [ending, text] of Object.entries(files)) {
        const file = join(folder, `log.${ending}`);
        writeFileSync(file, text);
        expect(readAuditLog(file, {}).map(({ requestId }) => requestId)).toEqual(
          entries.map(({ request_id }) => request_id),
        );
      }
    }),
    depth(60),
  );
});

test('any other log is read or refused, and no id comes from a column that it lacks', async ({ folder }) => {
  const csv = madeOf('request_id', 'status', ',', ';', '"', '\n', '\r', ' ', 'req_1', '__proto__');
  const entry = { request_id: 'req_1', status: 200, '': 'x', tags: [1] };
  const json = fc.oneof(awkwardJson, altered([entry]), altered({ data: [entry] })).map((one) => JSON.stringify(one));
  await fc.assert(
    fc.property(fc.oneof(csv, json), async (text) => {
      writeFileSync(join(folder, 'log'), text);
      const entries = (await unlessRefused(() => readAuditLog(join(folder, 'log'), {}))) ?? [];
      expect(entries.filter(({ key, callId }) => key ?? callId)).toEqual([]);
    }),
    depth(400),
  );
});

test('a case is read or refused', async ({ folder }) => {
  const file = join(folder, 'a.case.json');
  const read = (text) => {
    writeFileSync(file, text);
    return readCases([folder]);
  };
  const usual = {
    ...{ name: 'a', agent: 'a', input: [{ role: 'user', content: 'Go.' }], labels: { a: 'b' } },
    expect: { writes: [{ name: 'pay', args: { amount: 1 } }], budget: { time: '1h', usd: 1 } },
    calls: [{ name: 'pay', args: {}, result: 1, records: [{ artifact: { name: 'a', content: 'b' } }] }],
  };
  expect(read(JSON.stringify(usual))).toHaveLength(1);
  const changed = fc.oneof(
    altered(usual).map((one) => JSON.stringify(one)),
    mutated(Buffer.from(JSON.stringify(usual))),
  );
  await fc.assert(
    fc.property(changed, async (text) => {
      expect((await unlessRefused(() => read(text))) ?? [usual]).toMatchObject([{ agent: expect.any(String) }]);
    }),
    depth(),
  );
  const deep = JSON.stringify(usual).replace('"result":1', `"result":${'['.repeat(9000)}${']'.repeat(9000)}`);
  expect(() => read(deep)).toThrow('nests deeper than 100 levels');
});
