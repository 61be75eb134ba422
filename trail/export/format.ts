// docs/export-format.md describes this for someone who writes a verifier of their own.
import { z } from 'zod';

export const EXPORT_VERSION = 1;

const [text, count] = [z.string(), z.int().nonnegative()];
const proof = z.array(z.base64().length(44)).max(128);

/** Every line that is no event. */
export const exportLine = z.discriminatedUnion('$', [
  z.strictObject({
    $: z.literal('export'),
    version: z.int(),
    run: text,
    exportedAt: z.iso.datetime(),
    checkpoint: text,
  }),
  z.strictObject({ $: z.literal('consistency'), size: count, proof }),
  z.strictObject({ $: z.literal('content'), digest: text, salt: z.base64(), json: text }),
  z.strictObject({ $: z.literal('masked'), digest: text, json: text }),
  z.strictObject({ $: z.literal('payloads'), decoded: z.record(text, text.nullable()) }),
  z.strictObject({ $: z.literal('seal'), run: text, seq: count, index: count, proof }),
  z.strictObject({ $: z.literal('end'), note: text }),
]);

export type ExportLine = z.infer<typeof exportLine>;

export const lineOf = (line: ExportLine): string => `${JSON.stringify(line)}\n`;

/** What the last line signs. It has two lines, so that it can never pass for a checkpoint. */
export const endText = (sha256: string): string => `ledgerun export\n${sha256}\n`;
