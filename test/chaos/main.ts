// npm run chaos -- [--seed N] [--runs N] [--break GUARD|all]. docs/operations.md says what it shows.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { findPostgres } from '../support/postgres.js';
import { bin } from '../support/processes.js';
import { judge } from './checks.js';
import { FAULT_NAMES } from './faults.js';
import { breakGuard, GUARDS } from './guards.js';
import { storm } from './storm.js';

const SHOWN = 5;
const { values } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, runs: { type: 'string' }, break: { type: 'string' } },
});
const broken = values.break === 'all' ? Object.keys(GUARDS) : [values.break];
if (!findPostgres()) throw new Error("It needs PostgreSQL's initdb and pg_ctl. Install PostgreSQL.");
if (values.runs && !(values.runs >= FAULT_NAMES.length))
  throw new Error(`--runs must be at least ${FAULT_NAMES.length}.`);
if (broken.some((name) => name && !GUARDS[name]))
  throw new Error(`--break takes all, ${Object.keys(GUARDS).join(', ')}.`);

let failed = false;
for (const name of broken) {
  const [folder, guard, startedAt] = [mkdtempSync(join(tmpdir(), 'ledgerun-chaos-')), GUARDS[name], Date.now()];
  const runs = Number(values.runs ?? (guard ? (guard.runs ?? 60) : 1000));
  console.log(`Seed ${values.seed}, ${runs} runs${guard ? `, in a copy in which ${guard.broken}` : ''}.`);
  const record = await storm({
    ...{ seed: values.seed, runs, folder },
    bin: guard ? breakGuard(guard, folder) : bin,
    faultNames: guard?.faults ?? FAULT_NAMES,
    stallMs: guard ? 15_000 : 90_000,
  });
  const verdicts = judge(record);
  console.log(summaryOf(record, startedAt));
  for (const [check, violations] of Object.entries(verdicts))
    console.log(
      [
        `${violations.length > 0 ? `FAILED (${violations.length})` : 'ok'}  ${check}`,
        ...violations.slice(0, guard ? 1 : SHOWN),
      ].join('\n      '),
    );
  const passes = guard ? verdicts[guard.check].length > 0 : Object.values(verdicts).flat().length === 0;
  if (guard) console.log(`"${guard.check}" ${passes ? 'caught it' : 'DID NOT CATCH IT'}.\n`);
  failed ||= !passes;
  if (passes) rmSync(folder, { recursive: true });
  else {
    const { ledger, faults, events } = record;
    writeFileSync(join(folder, 'record.json'), JSON.stringify({ verdicts, faults, ledger, events }));
    console.log(`The logs, the ledger and the events are in ${folder}.`);
  }
}
process.exit(Number(failed));

function summaryOf({ events, ledger, faults, people, lostCommits }, startedAt) {
  const count = (type) => events.filter((event) => event.type === type).length;
  const tally = (names) =>
    [...new Set(names)]
      .sort()
      .map((name) => `${name}: ${names.filter((one) => one === name).length}`)
      .join(', ');
  return [
    `${count('run.started')} runs with their children, ${count('run.completed')} completed and ${count('run.revoked')} revoked, in ${Math.round((Date.now() - startedAt) / 1000)} s.`,
    `${ledger.length} requests, ${ledger.filter(({ effect }) => effect).length} effects, ${count('approval.requested')} approvals, ${people.settled.size} unknowns, ${count('budget.reached')} budget pauses, ${count('call.queued')} turns in a queue.`,
    `Faults: ${tally(faults.map(({ name }) => name))}; ${lostCommits} commits lost.`,
    `At the vendor: ${tally(ledger.flatMap(({ fault }) => fault ?? []))}.`,
  ].join('\n');
}
