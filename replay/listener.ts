import type { Payload, PayloadCodec } from '@temporalio/common';
import { changedStep } from '../core/protocol.js';
import { MASKED } from '../core/text/masks.js';
import { runOfPayload } from '../trail/payloads.js';
import type { Recording } from './recording.js';
import type { Asking } from './redrive.js';

/** What has been heard of one run's replay. */
export interface Heard {
  runId: string;
  recording?: Recording;
  askings: Asking[];
  failure?: string;
  /** The workflow has been given a masked value, so its requests need not be those of then. */
  sawMask?: boolean;
}

/** A codec sees all that a replayed workflow would send, which the replayer itself does not give out. */
export function listener(jobs: Map<string, Heard>): PayloadCodec {
  return {
    async encode(payloads, context) {
      const job = jobs.get(context && 'workflowId' in context ? (context.workflowId ?? '') : '');
      for (const payload of job?.recording?.state.start.data.workflow ? payloads : []) {
        const value = JSON.parse(jsonIn(payload) ?? 'null');
        if (value?.runId === job?.runId) job?.askings.push(value);
        // The replayer's own error would give this in base64.
        const step = typeof value?.stack_trace === 'string' && /at step (\d+)\./.exec(value.message)?.[1];
        if (job && step && value.message.includes(changedStep(step))) job.failure ??= changedStep(step);
      }
      return payloads;
    },
    async decode(payloads) {
      const decoded = payloads.map(async (payload) => {
        const runId = runOfPayload(payload);
        if (runId === undefined) return payload;
        const job = jobs.get(runId) ?? [...jobs.values()].at(-1);
        if (!job?.recording?.decode)
          throw new Error(`Its payloads are encrypted. Name the store of ${runId} with --data.`);
        const plain = (await job.recording.decode([payload]))[0] as Payload;
        const json = jsonIn(plain);
        job.sawMask ||= json?.includes(MASKED);
        const value = job.sawMask && json && JSON.parse(json);
        return value?.echo && value.at
          ? { ...plain, data: Buffer.from(JSON.stringify({ ...value, echo: undefined })) }
          : plain;
      });
      return Promise.all(decoded);
    },
  };
}

function jsonIn({ metadata, data }: Payload): string | undefined {
  return Buffer.from(metadata?.encoding ?? []).toString() === 'json/plain'
    ? Buffer.from(data ?? []).toString()
    : undefined;
}
