import { ApplicationFailure, CancelledFailure, continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { AgentStart, Conclusion, EndStatus, Position } from '../core/protocol.js';
import { agentLoop, firstTurn, type Steps, type Turn } from './agent-loop.js';
import { RunEnded, Session } from './session.js';

type Input = AgentStart & { turn?: Turn };

/** The workflow of every agent that brings none of its own. Its result attests the end of the journal. */
export async function ledgerunAgent(input: Input): Promise<{ status: EndStatus; at: Position }> {
  const session = new Session(input);
  const steps: Steps = {
    model: (step, request) => session.perform('callModel', { step, ...request }, false),
    tool: (step, request, quick) => session.perform('callTool', { step, ...request }, quick),
    message: (index, answer) => session.perform('receiveMessage', { index, answer }, true),
    checkpoint: async (turn) => {
      if (!workflowInfo().continueAsNewSuggested) return;
      await session.chore('archiveHistory', {});
      await session.drain();
      if (!session.isStopped) await continueAsNew<typeof ledgerunAgent>({ ...input, at: session.at, turn });
    },
  };

  const stopped: Conclusion = { status: 'stopped' };
  const conclusion = await agentLoop(steps, input.conversation, input.turn ?? firstTurn).catch(ifEnded(stopped));
  await session.drain();
  const status = await session.perform('concludeRun', { conclusion }, true).catch(ifEnded('revoked' as const));
  await session.drain();

  if (session.cancelled && status === 'revoked') throw new CancelledFailure('The run was revoked.');
  if (status === 'failed') throw ApplicationFailure.nonRetryable(`The run failed. See: ledgerun show ${input.runId}`);
  return { status, at: session.at };
}

function ifEnded<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof RunEnded) return value;
    throw error;
  };
}
