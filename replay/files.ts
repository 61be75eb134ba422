import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { LedgerunError, messageOf } from '../core/errors.js';
import { formatMb } from '../core/text/format.js';

const PIECE_BYTES = 64 * 1024;

/** A whole file that a user has named. It may be a pipe, whose size shows only as it is read. */
export function readBytes(file: string, maxBytes: number, ifLarger: string): Buffer {
  const bytes = reading(file, (descriptor) => {
    const { size } = fstatSync(descriptor);
    if (size > maxBytes) return undefined;
    const pieces: Buffer[] = [];
    for (let total = 0; total <= maxBytes;) {
      const piece = readPiece(descriptor, Math.max(size - total, PIECE_BYTES));
      if (piece.length === 0) return pieces.length === 1 ? pieces[0] : Buffer.concat(pieces);
      pieces.push(piece);
      total += piece.length;
    }
    return undefined;
  });
  if (bytes) return bytes;
  throw tooLarge(file, maxBytes, ifLarger);
}

export function readText(file: string, maxBytes: number, ifLarger: string): string {
  const bytes = readBytes(file, maxBytes, ifLarger);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new LedgerunError('invalid', `${file} cannot be read as UTF-8. Save it in that encoding.`);
  }
}

export function readStart(file: string, bytes: number): Buffer {
  return reading(file, (descriptor) => readPiece(descriptor, bytes));
}

/** The same bound for a download or standard input. `what` names it in the refusal. */
export async function readStream(
  stream: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  what: string,
  maxBytes: number,
  ifLarger: string,
): Promise<Buffer> {
  const pieces: Uint8Array[] = [];
  let total = 0;
  for await (const piece of stream) {
    total += piece.length;
    if (total > maxBytes) throw tooLarge(what, maxBytes, ifLarger);
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

function tooLarge(what: string, maxBytes: number, fix: string): LedgerunError {
  return new LedgerunError('too_large', `${what} is larger than ${formatMb(maxBytes)}. ${fix}`);
}

function readPiece(descriptor: number, maxBytes: number): Buffer {
  const piece = Buffer.allocUnsafe(maxBytes);
  return piece.subarray(0, readSync(descriptor, piece));
}

function reading<T>(file: string, read: (descriptor: number) => T): T {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, 'r');
    return read(descriptor);
  } catch (error) {
    throw new LedgerunError('invalid', `${file} cannot be read. ${messageOf(error)}.`);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
