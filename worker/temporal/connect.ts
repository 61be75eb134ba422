import { Client, isGrpcServiceError } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime } from '@temporalio/worker';
import { LedgerunError, messageOf } from '../../core/errors.js';
import type { Log } from '../../core/log.js';
import type { TemporalSettings } from './settings.js';

const GRPC_NOT_FOUND = 5;

export async function connect(
  settings: TemporalSettings,
  log: Log,
): Promise<{ connection: NativeConnection; client: Client }> {
  const { namespace = 'default', ...options } = settings;
  installRuntime(log);
  let connection: NativeConnection | undefined;
  try {
    connection = await NativeConnection.connect(options);
    await connection.workflowService.describeNamespace({ namespace });
    return { connection, client: new Client({ connection, namespace }) };
  } catch (error) {
    await connection?.close();
    const message =
      isGrpcServiceError(error) && error.code === GRPC_NOT_FOUND
        ? `Temporal at ${options.address} has no namespace "${namespace}". Create it, or set TEMPORAL_NAMESPACE.`
        : `Cannot reach Temporal at ${options.address}. Start it, or set TEMPORAL_ADDRESS. (${messageOf(error)})`;
    throw new LedgerunError('setup', message, { cause: error });
  }
}

export function installRuntime(log: Log): void {
  const logger = new DefaultLogger('WARN', ({ level, message, meta }) => {
    const fields = { source: 'temporal', runId: meta?.workflowId, error: meta?.error && messageOf(meta.error) };
    // We log our activities' failures ourselves, and the native side warns of much that it then handles.
    const routine = message === 'Activity failed' || (level === 'WARN' && meta?.sdkComponent === 'core');
    log[routine ? 'debug' : level === 'WARN' ? 'warn' : 'error'](fields, message);
  });
  try {
    Runtime.install({
      logger,
      shutdownSignals: [],
      telemetryOptions: { logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} } },
    });
  } catch {
    // There is one runtime in a process, and it is already set up.
  }
}
