import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { LedgerunError, messageOf } from '../../core/errors.js';
import { type Checkpoint, openCheckpoint, type Verifier, verifierOf } from '../../trail/seal/notes.js';

/** The notes in some files, folders and URLs. A copy that went through an editor or a mail has its line ends put right. */
export async function readCheckpoints(places: string[] = []): Promise<string[]> {
  const notes: string[] = [];
  for (const place of places) {
    try {
      const texts = /^https?:\/\//i.test(place)
        ? [await download(place)]
        : filesAt(place).map((file) => new TextDecoder().decode(readFileSync(file)));
      if (texts.length === 0) throw new Error('It has no file that ends in .checkpoint');
      notes.push(
        ...texts.map(
          (text) =>
            `${text
              .split(/\r\n?|\n/)
              .map((line) => line.trim())
              .join('\n')
              .trim()}\n`,
        ),
      );
    } catch (error) {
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
    .flatMap((one) => (existsSync(one) ? readFileSync(one, 'utf8') : one).trim().split(/\s+/))
    .map(verifierOf);
}

function filesAt(path: string): string[] {
  return statSync(path).isDirectory()
    ? readdirSync(path)
        .filter((name) => name.endsWith('.checkpoint'))
        .map((name) => join(path, name))
    : [path];
}

async function download(url: string): Promise<string> {
  const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
  if (!response.ok) throw new Error(`It answered ${response.status}`);
  return response.text();
}
