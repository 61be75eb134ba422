import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mcpTools } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { expect } from 'vitest';
import { z } from 'zod';
import { readCheckpoints, readKeys } from '../../cli/local/checkpoints.js';
import { limits } from '../../core/limits.js';
import { readCases } from '../../replay/eval/cases.js';
import { readBytes } from '../../replay/files.js';
import { startApi } from '../support/api.js';
import { call, tool } from '../support/evidence.js';
import { exported, verified } from '../support/exports.js';
import { startMcpServer } from '../support/mcp-server.js';
import { ledgerun } from '../support/processes.js';
import { agent, report, test } from '../support/runtime.js';

const nested = (levels) => `${'['.repeat(levels)}"a key"${']'.repeat(levels)}`;

test('a reply that is too large fails the run at once, and an endless stream is hung up on', async ({ start }) => {
  let isCancelled = false;
  const endless = new ReadableStream({
    pull: (controller) => controller.enqueue({ type: 'reasoning-delta', id: '1', delta: 'a'.repeat(2 ** 20) }),
    cancel() {
      isCancelled = true;
    },
  });
  const model = { ...scriptedModel(['a'.repeat(limits.replyBytes)]), doStream: async () => ({ stream: endless }) };
  const runtime = await start(agent([], [], { model }));
  for (const stream of [false, true]) {
    const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.', stream });
    expect(JSON.stringify(await runtime.ended(id))).toContain("The model's reply is larger than 32 MB");
    expect(await runtime.events(id, 'call.finished')).toHaveLength(1);
  }
  expect(isCancelled).toBe(true);
});

test('an answer that nests too deeply is sent back to be mended', async ({ start }) => {
  const script = [`{"a":${nested(9000)}}`, ({ input }) => JSON.stringify({ a: input })];
  const runtime = await start(agent([], script, { output: z.object({ a: z.unknown() }) }));
  expect((await runtime.run('agent', 'Go.')).output.a).toContain('nests deeper than 100 levels');
});

test('every view survives a result that nests thousands of levels deep', async ({ start }) => {
  const dig = tool('dig', ({ levels }) => JSON.parse(nested(levels)), { effect: 'reversible' });
  const calls = [1000, 1800, 2100, 2400, 9000].map((levels) => call('dig', { levels }));
  const runtime = await start(agent(dig, [calls, 'Done.']));
  const { id, output } = await runtime.run('agent', 'Go.');
  expect(output).toBe('Done.');
  const contents = (await runtime.events(id, 'call.finished')).map(({ content }) => `content/${content.result.digest}`);
  const views = ['operations', 'timeline', 'report', 'moment?step=2', `diff?with=${id}`, ...contents];
  for (const view of views) {
    for (const reveal of ['true', 'false']) {
      const headers = { authorization: `Bearer ${runtime.token}`, 'ledgerun-reveal': reveal };
      const response = await fetch(`${runtime.url}/v1/runs/${id}/${view}`, { headers });
      expect([view, response.status]).toEqual([view, 200]);
      await response.text();
    }
  }
  expect((await verified(await exported(runtime.client, id, { content: true }), [])).faults).toEqual([]);
  expect((await runtime.fork(id, { at: '2' })).output).toBe('Done.');
});

test("an MCP server's answer that is too large is not asked for again", async ({ start }) => {
  const server = await startMcpServer([{ name: 'dump' }], () => ({
    content: [{ type: 'text', text: 'a'.repeat(limits.resultBytes) }],
  }));
  const tools = mcpTools({ name: 's', url: server.url, tools: { dump: { effect: 'read' } } });
  const runtime = await start(agent(tools, [call('s_dump'), report]));
  const { output } = await runtime.run('agent', 'Go.');
  expect([output, server.calls.length]).toEqual([expect.stringContaining('larger than 64 MB'), 1]);
});

test('a file, a download or a pipe that is too large is refused', async ({ folder }) => {
  const file = join(folder, 'large');
  writeFileSync(file, 'abc');
  expect(`${readBytes(file, 3, '')}`).toBe('abc');
  truncateSync(file, limits.recordingBytes + 1);
  expect(() => readKeys([file])).toThrow('larger than 1 MB');
  expect(() => readKeys(['/dev/zero'])).toThrow('larger than 1 MB');
  expect(() => readCases([file])).toThrow('larger than 256 MB');
  const { origin } = await startApi(() => 'a'.repeat(limits.noteBytes));
  for (const place of [file, origin]) await expect(readCheckpoints([place])).rejects.toThrow('larger than 1 MB');

  const options = { cwd: folder, env: { LEDGERUN_URL: origin, LEDGERUN_TOKEN: 'none' } };
  const piped = await ledgerun(['run', 'agent', '-'], { ...options, input: 'a'.repeat(limits.requestBytes + 1) });
  expect(piped.stderr).toContain('The input is larger than 8 MB');
  expect((await ledgerun(['diff', file, file], options)).stderr).toContain('larger than 1024 MB');
});
