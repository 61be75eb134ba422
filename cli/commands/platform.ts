import type { Command } from 'commander';
import type { LaunchRequest } from '../../client/index.js';
import type { BudgetSettings } from '../../core/definitions/limits.js';
import { LedgerunError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import type { ExecOptions } from '../local/exec.js';
import { budgetOf, type Common, command, connect, json, keyValue, repeated, withBudgetOptions } from '../options.js';
import { runStatus } from '../output/run.js';
import { dim, note, print } from '../output/text.js';
import { watch } from '../watch.js';

interface RunOptions extends Common, BudgetSettings {
  work?: string;
  context?: unknown;
  tasks?: LaunchRequest['tasks'];
  label?: Record<string, string>;
  subject?: string[];
  purpose?: string;
  grant?: string[];
  stream?: boolean;
  key?: string;
  detach?: boolean;
}

export function addPlatformCommands(program: Command): void {
  withLaunchOptions(
    command(program, 'run <agent> <input>', 'launch a run and follow it; "-" reads the input from a pipe'),
  )
    .option('--stream', "show the model's text as it comes")
    .option('--key <key>', 'an idempotency key: the same launch again gives the same run')
    .option('--detach', "print the run's id and leave")
    .action(async (agent: string, input: string, options: RunOptions) => {
      const client = connect(options);
      const request = { ...requestOf(options), agent, input: await textOf(input), stream: options.stream };
      const run = await client.runs.launch(request, { idempotencyKey: options.key });
      if (options.detach) return print(options, run, ({ id }) => id);
      note(dim(`Following ${run.id}. It goes on if you leave.`));
      // With --key the run may be an earlier one, which is shown from its start.
      await watch(client, { ...run, seq: 0 }, options);
    });

  withLaunchOptions(
    command(program, 'exec <command...>', 'run a program as a run of its own, in a sandbox and behind the gateway'),
  )
    .usage('[options] -- COMMAND [ARGUMENT...]')
    .option('--agent <name>', 'the external agent that it runs as (default: the only one)')
    .option(
      '--writable <path>',
      'let it write here too, besides the working and temporary folders; may be repeated',
      repeated,
    )
    .option('--hide <path>', 'hide this from it too; may be repeated', repeated)
    .option('--env <name>', 'pass this variable on although it looks secret; may be repeated', repeated)
    .option('--unconfined', 'use no sandbox; this is recorded, and shown to approvers')
    .option('--quiet', 'print nothing of our own')
    .passThroughOptions()
    .action(async (words: string[], options: RunOptions & ExecOptions) =>
      (await import('../local/exec.js')).exec(words, requestOf(options), options),
    );

  program
    .command('mcp')
    .description("serve a run's tools on stdio, to an agent that `exec` has launched")
    .action(async () => (await import('../local/mcp.js')).bridge(program.version() as string));

  command(program, 'send <run> [text]', 'send a message to a conversation and follow it to the answer')
    .option('--close', 'end the conversation, after the message if there is one')
    .option('--detach', 'do not wait for the answer')
    .action(
      async (runId: string, text: string | undefined, options: Common & { close?: boolean; detach?: boolean }) => {
        if (text === undefined && !options.close) throw new LedgerunError('invalid', 'Give a message, or --close.');
        const client = connect(options);
        const sent = text === undefined ? undefined : await client.runs.send(runId, await textOf(text));
        const run = options.close ? await client.runs.close(runId) : (sent as NonNullable<typeof sent>);
        if (options.detach) print(options, run, () => `${run.id} ${runStatus(run)}`);
        else await watch(client, run, options);
      },
    );
}

function withLaunchOptions(target: Command): Command {
  return withBudgetOptions(target)
    .option('--work <ref>', 'the ticket or change request that explains the run')
    .option('--context <json>', 'facts for the tools, which the model cannot change', json)
    .option('--tasks <json>', "tasks with their acceptance criteria, in place of the agent's", json)
    .option('--label <key=value>', 'a label; may be repeated', keyValue)
    .option('--subject <id>', 'whose personal data the run handles; may be repeated', repeated)
    .option('--purpose <text>', 'what the data is used for')
    .option('--grant <tool[=json]>', 'approve a tool for the run, or one call of it, ahead; may be repeated', repeated);
}

function requestOf(options: RunOptions): Omit<LaunchRequest, 'agent' | 'input'> {
  const { work, context, tasks, label: labels, subject: subjects, purpose } = options;
  return {
    work,
    context,
    tasks,
    labels,
    subjects,
    purpose,
    budget: budgetOf(options),
    grants: options.grant?.map(grantOf),
  };
}

async function textOf(argument: string): Promise<string> {
  if (argument !== '-') return argument;
  const { readStream } = await import('../../replay/files.js');
  const fix = 'Give the agent a tool that reads the large part.';
  return new TextDecoder().decode(await readStream(process.stdin, 'The input', limits.requestBytes, fix));
}

function grantOf(text: string): { tool: string; args?: unknown } {
  const [, tool = '', args] = /^([^=]*)(?:=(.*))?$/s.exec(text) ?? [];
  try {
    return { tool, args: args === undefined ? undefined : JSON.parse(args) };
  } catch {
    throw new LedgerunError('invalid', `--grant takes TOOL or TOOL=JSON, such as deploy='{"version":"2.4.1"}'.`);
  }
}
