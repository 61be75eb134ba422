import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isLedgerunError, LedgerunError, messageOf } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { readBytes, readStream, readText } from '../../replay/files.js';
import { type Checkpoint, openCheckpoint, type Verifier, verifierOf } from '../../trail/seal/notes.js';

const NO_CHECKPOINT = 'Give what `ledgerun checkpoint` prints.';
const NO_KEYS = 'Give what `ledgerun keys public` prints.';

/** The notes in some files, folders and URLs. */
export async function readCheckpoints(places: string[] = []): Promise<string[]> {
  const notes: string[] = [];
  for (const place of places) {
    try {
      const files = /^https?:\/\//i.test(place)
        ? [await download(place)]
        : filesAt(place).map((file) => readBytes(file, limits.noteBytes, NO_CHECKPOINT));
      if (files.length === 0) throw new Error('It has no file that ends in .checkpoint');
      for (const bytes of files) notes.push(tidied(new TextDecoder().decode(bytes)));
    } catch (error) {
      if (isLedgerunError(error)) throw error;
      throw new LedgerunError('invalid', `No checkpoint can be read from ${place}. ${messageOf(error)}.`);
    }
  }
  return notes;
}

export function openCheckpoints(notes: string[], keys: Verifier[] | null): Checkpoint[] {
  return notes.map((note) => {
    const checkpoint = openCheckpoint(note, keys);
    if (checkpoint) return checkpoint;
    throw new LedgerunError(
      'invalid',
      `A file given with --checkpoint is no checkpoint${keys ? ' that your key has signed' : ''}.`,
    );
  });
}

/** Each is a key, or a file with one on each line. */
export function readKeys(given: string[] = []): Verifier[] {
  return given
    .flatMap((one) => (existsSync(one) ? readText(one, limits.noteBytes, NO_KEYS) : one).trim().split(/\s+/))
    .map(verifierOf);
}

/** A copy that went through an editor or a mail has its line ends put right. */
function tidied(text: string): string {
  const lines = text.split(/\r\n?|\n/).map((line) => line.trim());
  return `${lines.join('\n').trim()}\n`;
}

function filesAt(path: string): string[] {
  return statSync(path).isDirectory()
    ? readdirSync(path)
        .filter((name) => name.endsWith('.checkpoint'))
        .map((name) => join(path, name))
    : [path];
}

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
  if (!response.ok) throw new Error(`It answered ${response.status}`);
  return readStream(response.body ?? [], url, limits.noteBytes, NO_CHECKPOINT);
}
