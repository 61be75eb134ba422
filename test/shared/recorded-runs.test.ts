import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { defineAgent, defineTool, ToolError } from 'ledgerun';
import { assertReplays, judge } from 'ledgerun/testing';
import { z } from 'zod';
import { archived, exported } from '../support/exports.js';
import { chatCompletion, startProvider } from '../support/provider.js';
import { test } from '../support/runtime.js';
import { readShared } from './data.js';

const recordings = readShared('runs/runs.jsonl')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
const catalog = JSON.parse(readShared('runs/tools.json'));
const END = 'The recording ends here.';

/** An agent whose model and tools answer as they did in the recording. */
async function playback({ domain, messages }) {
  const replies = messages.filter(({ role }) => role === 'assistant');
  const provider = await startProvider((request) => {
    const reply = replies[request.messages.filter(({ role }) => role === 'assistant').length];
    return reply ? chatCompletion(reply.content, reply.toolCalls) : chatCompletion(END);
  });
  const unused = replies.flatMap((reply) => reply.toolCalls ?? []);
  const tools = Object.entries(catalog[domain]).map(([name, { kind, description = name, inputSchema }]) =>
    defineTool({
      name,
      description,
      input: inputSchema ? z.fromJSONSchema(inputSchema) : z.looseObject({}),
      effect: kind === 'write' ? 'irreversible' : 'read',
      run: (args) => {
        const index = unused.findIndex((call) => call.name === name && isDeepStrictEqual(call.args, args));
        if (index < 0) throw new ToolError('This call is not in the recording.');
        const [{ n }] = unused.splice(index, 1);
        const { content, isError } = messages.find((message) => message.role === 'tool' && message.n === n);
        if (isError) throw new ToolError(content);
        return content;
      },
    }),
  );
  const model = createOpenAICompatible({ name: 'recorded', ...provider })('recorded');
  return {
    provider,
    unused,
    agent: defineAgent({ name: 'agent', model, instructions: messages[0].content, tools, conversation: true }),
  };
}

test('there are recordings', ({ expect }) => expect(recordings.length).toBeGreaterThanOrEqual(40));

test.concurrent.for(recordings)(
  '$id plays, replays and is judged as recorded',
  async (recording, { start, folder, expect }) => {
    const { provider, unused, agent } = await playback(recording);
    const runtime = await start(agent);
    const [input, ...later] = recording.messages.filter(({ role }) => role === 'user').map(({ content }) => content);
    let run = await runtime.run('agent', input);
    while (run.status === 'waiting') {
      if (run.waitingFor.includes('approval')) await Promise.all((await runtime.pending(run.id)).map(runtime.approve));
      // Only a run that its source calls a failure may be caught going in circles.
      else if (run.waitingFor.includes('breaker') && !recording.success) await runtime.client.runs.resume(run.id);
      else {
        expect(run.waitingFor).toEqual(['message']);
        await (later.length > 0 ? runtime.client.runs.send(run.id, later.shift()) : runtime.client.runs.close(run.id));
      }
      run = await runtime.client.runs.wait(run.id);
    }

    expect([run.status, unused]).toEqual(['completed', []]);
    const sent = provider.requests.at(-1).messages.map(({ role, content, tool_calls }) => ({
      role,
      content: content || '',
      calls: tool_calls?.map((call) => [call.function.name, JSON.parse(call.function.arguments)]),
    }));
    const recorded = recording.messages.map(({ role, content, toolCalls }) => ({
      role,
      content: content || '',
      calls: toolCalls?.map(({ name, args }) => [name, args]),
    }));
    expect(sent).toEqual(run.output === END ? recorded : recorded.slice(0, -1));
    expect(await runtime.client.verify()).toMatchObject({ ok: true, runs: 1 });

    if (recording.expected) {
      const { calls, outputs } = recording.expected;
      const writes = calls
        .filter(({ name }) => catalog[recording.domain][name].kind === 'write')
        .map(({ name, args }) => ({ name, args }));
      const passed = judge(await runtime.trajectory(run.id), { writes, says: outputs }).every(
        (result) => result.passed,
      );
      // Its source left this one unscored.
      expect(passed).toBe(recording.success || recording.id === 'tau-airline-46-t3');
    }

    await archived(expect, runtime, run.id);
    const [file, requests] = [join(folder, 'run.jsonl'), provider.requests.length];
    writeFileSync(file, await exported(runtime.client, run.id, { content: true }));
    await runtime.stop();
    expect(await assertReplays({ agents: [agent] }, [file])).toMatchObject([{ histories: 1, steps: run.usage.steps }]);
    expect(provider.requests).toHaveLength(requests);
  },
);
