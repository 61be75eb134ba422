import type { Command } from 'commander';
import type { EvalOptions, ForkArguments, ReplayArguments } from '../local/replay/options.js';
import { command, json, type Reading, wholeNumber, withConfig, withReadingOptions } from '../options.js';

const replaying = () => import('../local/replay/replay.js');
const forking = () => import('../local/replay/fork.js');

const withModel = (target: Command): Command =>
  withConfig(target)
    .option('--model <name>', "use this one of the config's `models`")
    .option('--instructions <file>', "use this text as the agent's instructions");

export function addReplayCommands(program: Command): void {
  withConfig(
    withReadingOptions(
      command(
        program,
        'replay [runs...]',
        "check runs, exports or Temporal's history files against today's code; it calls no model and no tool",
      ),
    ),
  )
    .option('--all', 'every run')
    .option('--agent <name>', 'every run of this agent')
    .option('--since <date>', 'every run that started at or after')
    .option('--until <date>', 'every run that started before')
    .option('--recorded', 'use each agent as the run recorded it')
    .action(async (runs: string[], options: ReplayArguments) => (await replaying()).replayRuns(runs, options));

  withModel(
    withReadingOptions(
      command(program, 'fork <run>', "take a run or an export anew from a step, with today's code; no call is sent"),
    ),
  )
    .requiredOption('--at <step>', 'the first step that is taken anew')
    .option('--result <json>', 'give the call at that step this result', json)
    .option('--input <text>', "in place of the run's input")
    .option('--live-reads', 'really send the reads that the recording has no answer to')
    .option('--live', 'really send such reads and writes; each write needs an approval')
    .action(async (run: string, options: ForkArguments) => (await forking()).forkRun(run, options));

  withReadingOptions(command(program, 'diff <a> <b>', 'align two runs or exports, and show where they part')).action(
    async (a: string, b: string, options: Reading) => (await import('../local/replay/inspect.js')).diff(a, b, options),
  );

  const evals = program.command('eval').description('judge agents on recorded cases');
  withModel(
    command(evals, 'run [paths...]', 'run the cases in these files and folders (default: evals)', { isDefault: true }),
  )
    .option('--repeat <n>', 'run each so many times', wholeNumber, 1)
    .option('--concurrency <n>', 'runs at once', wholeNumber, 4)
    .option('--baseline <file>', 'fail only where fewer tries pass than there')
    .option('--save-baseline <file>', 'write this result as a baseline')
    .option('--junit <file>', 'write JUnit XML')
    .action(async (paths: string[], options: EvalOptions) =>
      (await import('../local/replay/eval.js')).runSuite(paths, options),
    );
  command(evals, 'add <run>', 'turn a run or an export into a case, with sensitive values masked')
    .option('--name <name>', "default: the run's id")
    .option('--out <file>', 'default: evals/NAME.case.json')
    .action(async (run: string, options: Reading & { name?: string; out?: string }) =>
      (await import('../local/replay/inspect.js')).addCase(run, options),
    );
}
