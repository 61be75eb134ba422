import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { verifyExport } from '../../trail/export/verify.js';
import { verifierOf } from '../../trail/seal/notes.js';

export const exported = async (client, id, query = {}) => text(await client.runs.export(id, query));

export const verified = (file, keys) => verifyExport(Readable.from([Buffer.from(file)]), keys.map(verifierOf));

/** Waits until a run's history is in the trail, which is the last thing that happens to it. */
export const archived = (expect, { events }, id) => expect.poll(() => events(id, 'history.archived')).toHaveLength(1);
