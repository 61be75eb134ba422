import { openai } from '@ai-sdk/openai';
import { defineAgent, defineConfig, defineTool } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';

const tool = { name: 'pay', description: 'Pay.', input: z.object({}), run: () => 1 };
const agent = { name: 'agent', model: scriptedModel([]) };

test.for([
  [{ name: 'pay now' }, /name: must be 1 to 64 letters/],
  [{ aproval: 'call' }, /Unrecognized key: "aproval"/],
  [{ effect: 'write' }, /effect: .*"read"/],
  [{ approval: true }, /approval: must be 'none'/],
  [{ approval: 'run' }, /only with a rule for its arguments/],
  [{ approval: { scope: 'run' } }, /only with a rule for its arguments/],
  [{ timeout: '30' }, /timeout: must be a duration with a unit/],
  [{ timeout: '' }, /timeout: must be a duration with a unit/],
  [{ timeout: '2d' }, /at most 12h/],
  [{ input: { order: z.string() } }, /input: must be a zod 4 schema/],
  [{ input: z.string() }, /must describe an object/],
  [{ input: z.object({ day: z.date() }) }, /use JSON types/],
  [{ run: undefined }, /run: must be a function/],
])('a tool with %o is refused', ([fields, message]) => {
  expect(() => defineTool({ ...tool, ...fields })).toThrow(message);
});

test.for([
  [{ model: 'gpt-5' }, /model: must be a model from an AI SDK/],
  [{ model: openai }, /model: must be a model from an AI SDK/],
  [{ tools: [tool, tool] }, /two are named "pay"/],
  [{ budget: { step: 1 } }, /Unrecognized key: "step"/],
])('an agent with bad fields is refused: %#', ([fields, message]) => {
  expect(() => defineAgent({ ...agent, ...fields })).toThrow(message);
});

test('a config needs agents with names of their own', () => {
  expect(() => defineConfig({ agents: [] })).toThrow(/at least one/);
  expect(() => defineConfig({ agents: [agent, agent] })).toThrow(/two are named/);
});
