import { scheduleActivity, scheduleLocalActivity } from '@temporalio/workflow';

export async function floor(turns: number): Promise<void> {
  for (let turn = 0; turn <= turns; turn++) {
    await scheduleActivity('model', [], { startToCloseTimeout: '1h', heartbeatTimeout: '3s' });
    if (turn < turns) await scheduleLocalActivity('read', [], { startToCloseTimeout: '1h' });
  }
}
