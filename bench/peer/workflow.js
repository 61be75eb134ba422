import { temporalProvider } from '@temporalio/ai-sdk/workflow';
import { proxyActivities } from '@temporalio/workflow';
import { generateText, stepCountIs, tool } from 'ai';
import { z } from 'zod';

const { lookup } = proxyActivities({ startToCloseTimeout: '1m' });

export async function agent(system) {
  const { text } = await generateText({
    model: temporalProvider.languageModel('scripted'),
    system,
    prompt: 'Go.',
    tools: {
      lookup: tool({
        description: 'Look an order up.',
        inputSchema: z.object({ order: z.number() }),
        execute: (args) => lookup(args),
      }),
    },
    stopWhen: stepCountIs(1000),
  });
  return text;
}
