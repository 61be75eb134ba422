import { describe, inject } from 'vitest';
import { Attendance } from '../../trail/coordination/attendance.js';
import { createDatabase } from '../support/postgres.js';
import { test } from '../support/runtime.js';
import { openTrail, startRun } from '../support/trail.js';

const postgresUrl = inject('postgresUrl');

describe.skipIf(!postgresUrl)('on PostgreSQL', () => {
  test('a renewal neither waits for a row that a transaction holds, nor takes it for cancelled', async ({
    defer,
    folder,
    expect,
  }) => {
    const trail = await openTrail({ defer, folder }, await createDatabase(postgresUrl));
    const [runId, attendance] = [await startRun(trail), new Attendance(trail, undefined)];
    const attendees = [attendance.arrive(), attendance.arrive()];
    for (const attendee of attendees)
      await attendance.place(attendee, runId, { digest: attendee.id, repeatable: false });
    await trail.database.sql.updateTable('attendance').set({ until: 0 }).execute();

    await trail.database.transaction([], async ({ sql }) => {
      await sql.selectFrom('attendance').select('id').where('id', '=', attendees[0].id).forUpdate().execute();
      await attendance.renew();
    });
    const renewed = await trail.database.sql.selectFrom('attendance').select('id').where('until', '>', 0).execute();
    expect(renewed).toEqual([{ id: attendees[1].id }]);
    expect(attendees.map(({ cancel }) => cancel.signal.aborted)).toEqual([false, false]);
  });
});
