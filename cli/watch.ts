import type { Client, EventView, RunView } from '../client/index.js';
import { formatMs } from '../core/text/format.js';
import { ask } from './ask.js';
import { all, type Common } from './options.js';
import { answerText, runStatus } from './output/run.js';
import { brief, dim, note, paint, print, safe, safeLines, status } from './output/text.js';

const SILENCE_MS = 5500;
const ENDS = /^(run\.(completed|failed|revoked)|message\.awaited)$/;
const MAY_NEED_A_PERSON =
  /^(approval\.requested|budget\.reached|breaker\.tripped|journal\.diverged|gaps\.blocked|run\.restored|child\.waiting)$/;
const MENTIONED =
  /^(approval\.(expired|withdrawn|granted)|operation\.(settled|reused)|reconcile\.finished|call\.late|run\.resumed)$/;

/** Shows a run live until it ends or waits for a message, and then prints its answer. */
export async function watch(client: Client, started: RunView, options: Common & { stream?: boolean }): Promise<void> {
  const names = new Map<string, string>();
  const shown = new Set<string>();
  let isMidLine = false;
  if (started.needsPerson) await showNeeds(client, started.id, shown, options);
  const items = client.runs[options.stream && !options.json ? 'stream' : 'follow'](started.id, { after: started.seq });
  const silence = onSilence(client, started.id);
  for await (const item of items) {
    silence.refresh();
    if (item.type === 'text' || isMidLine)
      process.stderr.write(item.type === 'text' ? dim(safeLines(item.text)) : '\n');
    isMidLine = item.type === 'text';
    if (item.type === 'text' || item.type === 'reset') continue;
    if (ENDS.test(item.type)) break;
    if (!options.json) await narrate(client, item, names);
    if (MAY_NEED_A_PERSON.test(item.type)) await showNeeds(client, started.id, shown, options);
  }
  clearInterval(silence);

  const run = await client.runs.get(started.id);
  if (run.status === 'failed' || run.status === 'revoked') process.exitCode = 1;
  if (options.json) return print(options, run, String);
  note(`${run.id} ${runStatus(run)}${run.error ? `: ${safe(run.error)}` : ''}`);
  if (run.output !== null && !process.exitCode) print(options, run.output, answerText);
  if (run.waitingFor.includes('message')) note(dim(`Reply with: ledgerun send ${run.id} TEXT`));
}

/** A run that has stalled has no event to say so. */
function onSilence(client: Client, runId: string): NodeJS.Timeout {
  let said: string | null = null;
  const look = async (): Promise<void> => {
    const { stall } = await client.runs.get(runId);
    if (stall && stall !== said) note(paint('yellow', `Stalled. ${safe(stall)}`));
    said = stall;
  };
  // The stream says so if the server is gone.
  return setInterval(() => look().catch(() => {}), SILENCE_MS).unref();
}

/** What the run and its descendants wait for, each thing once. */
async function showNeeds(client: Client, runId: string, shown: Set<string>, options: Common): Promise<void> {
  const once = (text: string): boolean => !shown.has(text) && Boolean(shown.add(text));
  const { pause, waitingFor } = await client.runs.get(runId);
  if (pause && once(pause)) note(paint('yellow', `Paused. ${pause} See: ledgerun resume --help`));
  const others = waitingFor.filter((reason) => reason !== 'approval' && reason !== 'message').join(' and ');
  if (!pause && others && once(others)) note(paint('yellow', `Waiting for ${others}. See: ledgerun show ${runId}`));
  const pending = await all('approvals', (after?: string) =>
    client.approvals.list({ run: runId, status: 'pending', after }),
  );
  for (const { id } of pending) if (once(id)) await ask(client, id, options);
}

async function narrate(client: Client, event: EventView, names: Map<string, string>): Promise<void> {
  const content = async (ref: { digest: string } | undefined): Promise<unknown> =>
    ref && client.runs.content(event.runId, ref);
  if (event.type === 'call.prepared' || event.type === 'child.started') {
    const { operationId, kind, name } = event.data;
    const attempt = 'attempt' in event.data && event.data.attempt > 1 ? dim(` attempt ${event.data.attempt}`) : '';
    names.set(operationId, safe(name));
    note(
      kind === 'model'
        ? dim(`· model ${safe(name)}`)
        : `→ ${name} ${brief(JSON.stringify(await content(event.content.input)), 100)}${attempt}`,
    );
  } else if (event.type === 'call.finished' && event.data.error) {
    const { operationId, outcome, reaction, retryInMs = 0 } = event.data;
    const next = reaction === 'retry' ? dim(` (retry in ${formatMs(retryInMs)})`) : '';
    note(
      `  ${names.get(operationId) ?? operationId} ${status(outcome)}: ${brief(String(await content(event.content.error)), 200)}${next}`,
    );
    if (reaction === 'settle')
      note(paint('yellow', `  If it stays unknown, check the vendor, then: ledgerun settle ${operationId}`));
  } else if (event.type === 'call.denied') {
    note(`  ${safe(event.data.name)} ${status('denied')}: ${brief(String(await content(event.content.error)), 200)}`);
  } else if (event.type === 'call.progressed') {
    const { operationId, progress, total } = event.data;
    note(dim(`  ${names.get(operationId) ?? operationId} is at ${progress}${total ? ` of ${total}` : ''}`));
  } else if (event.type === 'call.queued') {
    note(dim(`  ${safe(event.data.name)} waits its turn: ${event.data.cause.replaceAll('_', ' ')}`));
  } else if (event.type === 'child.finished') {
    note(`  ${event.data.message.sender.agent} ${status(event.data.status)}`);
  } else if (event.type === 'approval.approved') {
    const { tool, status: now, approvedBy, quorum } = await client.approvals.get(event.data.approvalId);
    note(dim(`  ${safe(tool)} ${now === 'pending' ? `has ${approvedBy.length} of ${quorum} approvals` : 'approved'}`));
  } else if (MENTIONED.test(event.type)) {
    note(dim(`  ${event.type.replace('.', ' ')}`));
  }
}
