#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { isLedgerunError, messageOf } from '../core/errors.js';
import { addApproverCommands } from './commands/approver.js';
import { addAuditorCommands } from './commands/auditor.js';
import { addEngineerCommands } from './commands/engineer.js';
import { addEvidenceDecisions, addReportCommand } from './commands/evidence.js';
import { addIdentityCommands } from './commands/identity.js';
import { addStoreCommands } from './commands/keeper.js';
import { addOperatorCommands } from './commands/operator.js';
import { addPlatformCommands } from './commands/platform.js';
import { addReplayCommands } from './commands/replayer.js';
import { safeLines } from './output/text.js';

const FAILED = 1;
const WRONG_USAGE = 2;

const program = new Command('ledgerun')
  .description('Durable, controllable, provable AI agent runs on Temporal.')
  .version(createRequire(import.meta.url)('ledgerun/package.json').version)
  .showHelpAfterError('Add --help to see how the command is used.')
  .enablePositionalOptions()
  .exitOverride();
addOperatorCommands(program.commandsGroup('Operate:'));
addIdentityCommands(program);
addStoreCommands(program);
addPlatformCommands(program.commandsGroup('Launch:'));
addApproverCommands(program.commandsGroup('Decide:'));
addEvidenceDecisions(program);
addEngineerCommands(program.commandsGroup('Inspect:'));
addReplayCommands(program);
addAuditorCommands(program.commandsGroup('Audit:'));
addReportCommand(program);

// A reader such as `head` may leave before we are done.
process.stdout.on('error', () => process.exit());

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode && WRONG_USAGE;
  } else if (isLedgerunError(error)) {
    process.stderr.write(`${safeLines(error.message)}\n`);
    process.exitCode = error.code === 'invalid' ? WRONG_USAGE : FAILED;
  } else if (
    /^(ENOSPC|EDQUOT|EROFS|EACCES|SQLITE_(FULL|READONLY|IOERR))/.test((error as NodeJS.ErrnoException)?.code ?? '')
  ) {
    process.stderr.write(
      `${safeLines(messageOf(error))}. Check that the disk has room, and that this user may write there.\n`,
    );
    process.exitCode = FAILED;
  } else {
    throw error;
  }
}
// A user's config can leave timers and sockets open.
process.stdout.write('', () => process.stderr.write('', () => process.exit()));
