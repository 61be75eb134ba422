import type { Actor, ContentRef } from '../schemas/fields.js';
import type { Decided } from '../schemas/report.js';
import type { NamedActor } from '../schemas/views.js';

/** Gives a report what events only point to. It returns nothing for what is not there. */
export interface Reader {
  json(runId: string, ref: ContentRef | undefined): string | undefined;
  name(actor: Actor): NamedActor;
}

const EXCERPT_CHARS = 500;

export function read<T>(reader: Reader, runId: string, ref: ContentRef | undefined): T | undefined {
  const json = reader.json(runId, ref);
  return json === undefined ? undefined : JSON.parse(json);
}

export function excerpt(text: string | undefined): string | null {
  return text === undefined
    ? null
    : text.length > EXCERPT_CHARS
      ? `${text.slice(0, EXCERPT_CHARS).toWellFormed()}…`
      : text;
}

export function decided(
  reader: Reader,
  event: { runId: string; actor: Actor; time: string; content: object },
): Decided {
  const { reason } = event.content as { reason?: ContentRef };
  return { by: reader.name(event.actor), at: event.time, reason: read<string>(reader, event.runId, reason) ?? null };
}
