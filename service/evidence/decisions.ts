import { lackedRoles } from '../../core/decisions/roles.js';
import { criteriaOf, criterionId, type Task } from '../../core/definitions/evidence.js';
import { LedgerunError } from '../../core/errors.js';
import { ANY_LOST, gapsOf } from '../../core/evidence/gaps.js';
import type { DataOf } from '../../core/schemas/events.js';
import type { ExceptionRequest, SignOffRequest } from '../../core/schemas/requests.js';
import type { RunView } from '../../core/schemas/views.js';
import type { RunState } from '../../core/state/run.js';
import { actorOf } from '../../trail/identities.js';
import { erasedError } from '../../trail/journal/run-cache.js';
import { noSuchRun } from '../../trail/journal/transaction.js';
import { Viewer } from '../access/viewer.js';
import { type Context, lacksRole, readRun, readTree, requirePerson } from '../context.js';
import { changeRun, getRun } from '../runs/views.js';

/** A person accepts a gap, or that a criterion is not met. The report shows who, and why. */
export async function grantException(
  context: Context,
  runId: string,
  { for: subject, reason }: ExceptionRequest,
): Promise<RunView> {
  const { caller } = context;
  const { owner, excepted, role } = subject.includes('/')
    ? await criterionNamed(context, runId, subject)
    : await gapNamed(context, runId, subject);
  requirePerson(caller, 'An exception');
  // Else an approver could waive what only another role may sign.
  if (role) requireSigner(context, role);
  await changeRun(context, owner, (run) =>
    run.append('exception.granted', { for: excepted }, { reason: run.store(reason) }, actorOf(caller)),
  );
  return getRun(context, runId);
}

/** It holds for the artifacts as they are now. */
export async function signOff(
  context: Context,
  runId: string,
  { task: name, role, reason }: SignOffRequest,
): Promise<RunView> {
  const { caller } = context;
  const { signOffs = [] } = await taskNamed(context, runId, name);
  requirePerson(caller, 'A sign-off');
  const held = signOffs.filter((one) => (role ? one === role : !lacks(context, one)));
  if (signOffs.length === 0 || (role && held.length === 0))
    throw new LedgerunError(
      'invalid',
      `Task ${name} asks for no sign-off${role ? ` by ${role}` : ''}. See: ledgerun report ${runId}`,
    );
  if (held.length > 1)
    throw new LedgerunError('invalid', `You could sign as ${held.join(' or ')}. Say which, with --role.`);
  const as = held[0] ?? (signOffs[0] as string);
  requireSigner(context, as);
  return changeRun(context, runId, (run) =>
    run.append('task.signed', { task: name, role: as }, { reason: run.storeOptional(reason) }, actorOf(caller)),
  );
}

interface Subject {
  owner: string;
  excepted: DataOf<'exception.granted'>['for'];
  role?: string;
}

async function gapNamed(context: Context, runId: string, id: string): Promise<Subject> {
  const above = await readRun(context, runId, (run) => run.start.data.ancestors.at(-1) ?? runId);
  const owner = await readTree(
    context,
    above,
    (runs) => runs.find((run) => gapsOf(run, ANY_LOST).some((gap) => gap.id === id))?.id,
  );
  if (owner) return { owner, excepted: { gap: id } };
  throw new LedgerunError(
    'not_found',
    `${runId} has no gap ${JSON.stringify(id)}. \`ledgerun report ${runId}\` lists gaps and criteria with their ids.`,
  );
}

async function criterionNamed(context: Context, runId: string, id: string): Promise<Subject> {
  const task = await taskNamed(context, runId, id.slice(0, id.indexOf('/')));
  const criteria = criteriaOf(task).map((criterion) => ({ ...criterion, id: criterionId(task.name, criterion) }));
  const criterion = criteria.findIndex((one) => one.id === id);
  const found = criteria[criterion];
  if (found)
    return {
      owner: runId,
      excepted: { task: task.name, criterion },
      role: found.kind === 'signoff' ? found.name : undefined,
    };
  // The names of artifacts and checks are content.
  const viewer = await Viewer.of(context, runId);
  const ids = JSON.stringify(criteria.map((one) => one.id).join(', '));
  const fix = viewer.mayRead
    ? `The task has: ${JSON.parse((await viewer.open())(ids))}.`
    : "The run's report lists them.";
  throw new LedgerunError('not_found', `There is no criterion ${JSON.stringify(id)}. ${fix}`);
}

async function taskNamed(context: Context, runId: string, name: string): Promise<Task> {
  const ref = await readRun(context, runId, ({ start, erased }: RunState) => {
    const criteria = start.data.tasks?.flatMap((task) => task.criteria) ?? [];
    const isAsked = criteria.some(({ kind, name: role }) => kind === 'signoff' && !lacks(context, role));
    if (context.reach === 'decisions' && !isAsked) throw noSuchRun(runId);
    if (erased.has('evidence')) throw erasedError(runId);
    return start.content.tasks;
  });
  const tasks = (await context.trail.content.readOptional<Task[]>(runId, ref)) ?? [];
  const task = tasks.find((one) => one.name === name);
  if (task) return task;
  throw new LedgerunError(
    'not_found',
    `${runId} has no task ${JSON.stringify(name)}. It has: ${tasks.map((one) => one.name).join(', ') || 'none'}.`,
  );
}

function lacks({ caller }: Context, role: string): boolean {
  return lackedRoles(caller, { roles: [role], quorum: 1, notInitiator: false }) !== undefined;
}

function requireSigner(context: Context, role: string): void {
  if (lacks(context, role)) throw lacksRole('This', [role]);
}
