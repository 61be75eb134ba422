import { once } from 'node:events';
import type { Client, ClientChannel, ConnectConfig, ServerHostKeyAlgorithm } from 'ssh2';
import type { Placement } from '../../core/decisions/classify.js';
import type { SshRequest } from '../../core/definitions/channel-tools.js';
import { type Credential, HOST_KEY } from '../../core/definitions/credential.js';
import type { AnyTool, RunInfo } from '../../core/definitions/tool.js';
import { messageOf } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { quote } from '../../core/text/shell.js';
import type { CallContext, CallResult, Send } from '../gate/action.js';
import { NoSecret, secretOf } from '../gate/secrets.js';
import { reclassified, returned } from './function.js';

interface Ended {
  exitCode?: number | null;
  signal?: string;
  stdout: string;
  stderr: string;
}

const KEEP_ALIVE_MS = 10_000;
/** What ssh2 says of a stock server, before it has sent the command. */
const REFUSED_VARIABLES = 'Unable to set environment';

/** Throws if the arguments make no command. */
export function sshCall(tool: AnyTool, request: SshRequest<unknown>, args: unknown, run: RunInfo): Send {
  const words = request.command(args, run);
  const isWord = (word: unknown): boolean =>
    typeof word === 'number' || (typeof word === 'string' && !word.includes('\0'));
  if (!Array.isArray(words) || words.length === 0 || !words.every(isWord))
    throw new Error('The command must be a list of words, none with a NUL character.');
  const line = words.map((word) => quote(String(word))).join(' ');
  const stdin = request.stdin?.(args, run) ?? '';

  return async (context): Promise<CallResult> => {
    const credential = tool.credential as Credential;
    const client = new (await import('ssh2')).default.Client();
    const hangUp = (): void => void client.destroy();
    context.signal.addEventListener('abort', hangUp);
    try {
      const unsent = await connect(client, credential, run, context.signal);
      if (unsent) return unsent;
      // A retry is safe only if the command gets its key, so that must not depend on the server's AcceptEnv.
      const bare = tool.idempotent ? `LEDGERUN_IDEMPOTENCY_KEY=${quote(context.idempotencyKey)} ${line}` : line;
      const { exitCode, signal, ...output } = await execute(
        client,
        line,
        stdin,
        environment(credential, run, context),
      ).catch((error: Error) =>
        error.message === REFUSED_VARIABLES ? execute(client, bare, stdin) : Promise.reject(error),
      );
      if (exitCode === 0) return await returned(tool, output);
      const hasExited = typeof exitCode === 'number';
      const how = hasExited
        ? `exited with ${exitCode}`
        : signal
          ? `was killed by ${signal}`
          : 'was sent, but the connection was lost';
      const message = `The command ${how}.\n${output.stderr}${output.stdout}`.trim();
      const standard: Placement = hasExited
        ? { ending: 'rejected', category: 'tool_error' }
        : {
            ending: 'perhaps-executed',
            category: context.signal.aborted ? 'aborted' : signal ? 'unexpected' : 'connection',
          };
      return { ...reclassified(tool, Object.assign(new Error(message), { exitCode, ...output }), standard), message };
    } catch (error) {
      return {
        ending: 'perhaps-executed',
        category: 'connection',
        message: `The command may have begun: ${messageOf(error)}`,
      };
    } finally {
      context.signal.removeEventListener('abort', hangUp);
      client.end();
    }
  };
}

/** Gives the call's result if there is no connection. Nothing has run by then. */
async function connect(
  client: Client,
  credential: Credential,
  run: RunInfo,
  signal: AbortSignal,
): Promise<CallResult | undefined> {
  const { host, port, externalPrincipal: username } = credential;
  const pinned = [credential.hostKey ?? []].flat().map((key) => HOST_KEY.exec(key) as RegExpExecArray);
  let isStranger = false;
  client.on('error', () => {});
  try {
    const secret = await secretOf(credential, run, signal);
    signal.throwIfAborted();
    const types = pinned.flatMap(([, type]) => (type === 'ssh-rsa' ? ['rsa-sha2-512', 'rsa-sha2-256'] : [type]));
    const settings: ConnectConfig = {
      ...{ host, port, username },
      [secret.value.includes('PRIVATE KEY') ? 'privateKey' : 'password']: secret.value,
      keepaliveInterval: KEEP_ALIVE_MS,
      algorithms: { serverHostKey: types as ServerHostKeyAlgorithm[] },
      hostVerifier: (key: Buffer): boolean => {
        isStranger = !pinned.some(([, , base64]) => key.equals(Buffer.from(base64 as string, 'base64')));
        return !isStranger;
      },
    };
    await once(client.connect(settings).setNoDelay(true), 'ready', { signal });
    return undefined;
  } catch (error) {
    if (error instanceof NoSecret) return { ending: 'not-executed', category: 'no_secret', message: error.message };
    if (/^Cannot parse privateKey/.test(messageOf(error))) {
      const message = `The key of credential ${credential.name} cannot be read. Give it in OpenSSH's format and without a passphrase: ssh-keygen -p -N '' -f FILE`;
      return { ending: 'not-executed', category: 'no_secret', message };
    }
    const message = isStranger
      ? `${host} does not have the pinned host key, so nothing was sent. If the key has changed, update \`hostKey\`.`
      : `There is no connection to ${host}: ${messageOf(error)}`;
    const isRefused = isStranger || (error as { level?: string }).level === 'client-authentication';
    return isRefused
      ? { ending: 'rejected', category: 'permission_denied', message }
      : { ending: 'not-executed', category: 'connection', message };
  }
}

/** The server takes these only if its AcceptEnv allows them. */
function environment({ attribution = true }: Credential, run: RunInfo, context: CallContext): NodeJS.ProcessEnv {
  const who = { LEDGERUN_RUN_ID: run.runId, LEDGERUN_CALL_ID: context.callId };
  return { LEDGERUN_IDEMPOTENCY_KEY: context.idempotencyKey, ...(attribution && who) };
}

function execute(client: Client, line: string, stdin: string, env?: NodeJS.ProcessEnv): Promise<Ended> {
  return new Promise((resolve, reject) => {
    client.exec(line, { env }, (error: Error | undefined, channel: ClientChannel) => {
      if (error) return reject(error);
      const [stdout, stderr] = [collect(channel), collect(channel.stderr)];
      let exit: Partial<Ended> = {};
      channel.on('error', reject).on('exit', (exitCode: number | null, signal?: string) => {
        exit = { exitCode, signal };
      });
      channel.on('close', () => setImmediate(() => resolve({ ...exit, stdout: stdout(), stderr: stderr() })));
      channel.end(stdin);
    });
  });
}

/** Output past the limit is dropped, since stopping the command would put it in doubt. */
function collect(stream: NodeJS.ReadableStream): () => string {
  const pieces: Buffer[] = [];
  let bytes = 0;
  stream.on('data', (piece: Buffer) => {
    if (bytes < limits.commandOutputBytes) pieces.push(piece);
    bytes += piece.length;
  });
  return () => {
    const kept = Buffer.concat(pieces);
    return kept.toString() + (kept.length < bytes ? `\n[cut: the first ${kept.length} of ${bytes} bytes]` : '');
  };
}
