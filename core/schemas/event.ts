import { z } from 'zod';
import { actor, text, time } from './fields.js';

/** The format of stored events. A change that old readers would misread needs a new number. */
export const EVENT_VERSION = 1;

/** What makes an event part of a chain. */
export const link = {
  v: z.literal(EVENT_VERSION),
  tenant: text,
  runId: text,
  seq: z.int().positive(),
  /** The hash of the event before. */
  prev: text.nullable(),
  time,
  actor,
};

/** One type of a run's events. */
export function event<T extends string, D extends z.ZodRawShape, C extends z.ZodRawShape>(
  type: T,
  data: D,
  content: C,
) {
  return z.strictObject({
    ...link,
    initiator: text,
    work: text.nullable(),
    type: z.literal(type),
    data: z.strictObject(data),
    content: z.strictObject(content),
  });
}
