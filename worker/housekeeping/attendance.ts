import type { Log } from '../../core/log.js';
import { ATTENDANCE_RENEWAL_MS, Attendance } from '../../trail/coordination/attendance.js';
import type { Lease } from '../../trail/coordination/lease.js';
import type { Trail } from '../../trail/trail.js';
import type { Cleanup } from '../cleanup.js';
import { repeat } from './repeat.js';

export async function keepAttendance(trail: Trail, lease: Lease, log: Log, cleanup: Cleanup): Promise<Attendance> {
  const attendance = new Attendance(trail, lease);
  await attendance.clearLeftOvers();
  cleanup.add(repeat("renew the gateway's open requests", ATTENDANCE_RENEWAL_MS, log, () => attendance.renew()));
  return attendance;
}
