import proto from '@temporalio/proto';
import type { Config } from '../../core/definitions/config.js';
import { count } from '../../core/text/format.js';
import { createLog } from '../log.js';
import { installedTemporalCli } from '../temporal/cli.js';
import { connect } from '../temporal/connect.js';
import { temporalFromEnv } from '../temporal/settings.js';
import type { Diagnoses } from './diagnoses.js';
import { checkRuns } from './runs.js';
import type { StoreFacts } from './store.js';

const { TASK_QUEUE_TYPE_WORKFLOW } = proto.temporal.api.enums.v1.TaskQueueType;

export async function checkEmbeddedTemporal(found: Diagnoses): Promise<void> {
  // `dev` reads these settings also if it has no use for them.
  temporalFromEnv();
  const program = await installedTemporalCli();
  if (program) found.add('ok', 'temporal', `\`dev\` starts its own, with ${program}`);
  else
    found.add(
      'warning',
      'temporal',
      'The Temporal CLI is not here, so `dev` will download it. Without a network, put it on PATH.',
    );
}

export async function checkTemporal(
  found: Diagnoses,
  taskQueue: string | undefined,
  store: StoreFacts | undefined,
  config: Config | undefined,
): Promise<void> {
  const workers = store?.workers ?? 0;
  const settings = temporalFromEnv();
  const { connection, client } = await connect(settings, createLog('silent'));
  try {
    const { namespace } = client.options;
    found.add(
      'ok',
      'temporal',
      `${settings.address}, namespace ${namespace}, ${settings.tls ? 'with' : 'without'} TLS`,
    );
    if (!taskQueue) return;
    const { pollers } = await connection.workflowService.describeTaskQueue({
      namespace,
      taskQueue: { name: taskQueue },
      taskQueueType: TASK_QUEUE_TYPE_WORKFLOW,
    });
    if (workers === 0) found.add('warning', 'workers', 'None is alive, so runs wait. Start `ledgerun worker`.');
    else if (pollers.length > 0) found.add('ok', 'workers', `${count(workers, 'worker')} on task queue ${taskQueue}`);
    else
      found.add(
        'problem',
        'workers',
        `The store has ${count(workers, 'worker')}, and none polls the task queue "${taskQueue}" here. Give all processes the same TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and LEDGERUN_TASK_QUEUE.`,
      );
    if (store) await checkRuns(found, { store: store.location, config, client, taskQueue });
  } finally {
    await connection.close();
  }
}
