import type { Log } from '../../core/log.js';
import { ATTENDANCE_RENEWAL_MS, Attendance } from '../../server/gateway/attendance.js';
import type { Trail } from '../../trail/trail.js';
import type { Cleanup } from '../cleanup.js';
import { repeat } from './repeat.js';

export async function keepAttendance(trail: Trail, log: Log, cleanup: Cleanup): Promise<Attendance> {
  const attendance = new Attendance(trail);
  await attendance.clearLeftOvers();
  cleanup.add(repeat("renew the gateway's open requests", ATTENDANCE_RENEWAL_MS, log, () => attendance.renew()));
  return attendance;
}
