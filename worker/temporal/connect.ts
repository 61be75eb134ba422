import { Client, isGrpcServiceError } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime } from '@temporalio/worker';
import { LedgerunError, messageOf } from '../../core/errors.js';
import type { Log } from '../../core/log.js';
import type { TemporalSettings } from './settings.js';

const GRPC = { notFound: 5, permissionDenied: 7, unauthenticated: 16 };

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
    throw new LedgerunError('setup', explain(error, settings), { cause: error });
  }
}

function explain(error: unknown, { address, namespace = 'default', tls }: TemporalSettings): string {
  const [code, cause] = [isGrpcServiceError(error) ? error.code : undefined, messageOf(error)];
  if (code === GRPC.notFound)
    return `Temporal at ${address} has no namespace "${namespace}". Create it, or set TEMPORAL_NAMESPACE.`;
  // The first request is made while connecting, and then only the text has its code.
  if (
    code === GRPC.permissionDenied ||
    code === GRPC.unauthenticated ||
    /Unauthenticated|PermissionDenied|authentication credentials/.test(cause)
  )
    return `Temporal at ${address} refuses us. Check TEMPORAL_API_KEY, and that it is for namespace "${namespace}".`;
  const fix = /refused|dns error/i.test(cause)
    ? 'Start it, or set TEMPORAL_ADDRESS'
    : tls
      ? 'Check the TEMPORAL_TLS_ settings, or set TEMPORAL_TLS=false if it has no TLS'
      : 'Check TEMPORAL_ADDRESS, or set TEMPORAL_TLS=true if it wants TLS';
  return `Cannot reach Temporal at ${address}. ${fix}. (${cause})`;
}

export function installRuntime(log: Log): void {
  const logger = new DefaultLogger('WARN', ({ level, message, meta }) => {
    const fields = { source: 'temporal', runId: meta?.workflowId, error: meta?.error && messageOf(meta.error) };
    if (message === 'Failing workflow task')
      return log.warn(
        fields,
        'A workflow task failed, and is tried again. If that goes on, `ledgerun show` names the fix.',
      );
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
