import { setTimeout } from 'node:timers/promises';

const RETRY_MS = 300;
const FACTS = {
  pid: 1,
  sha256: '0'.repeat(64),
  confined: true,
  executable: '/bin/agent',
  args: [],
  cwd: '/',
  host: 'here',
  signer: null,
};

/**
 * Stands for a launcher and its process, which follows its plan through the gateway of either server. Like a vendor's
 * SDK, it asks again under the same key until it has an answer. Gives the run's id, and a promise of its end.
 */
export async function startProgram(people, { name, agent, plan, work }) {
  const request = { agent, work, labels: { name }, process: FACTS };
  const { run, tokens } = await people.ask((client) => client.processes.launch(request));
  // A launch whose answer was lost has left a run that nobody speaks for.
  const { runs } = await people.ask((client) => client.runs.list({ label: `name=${name}` }));
  for (const { id } of runs) if (id !== run.id) await people.revokeRun(id);

  let isOver = false;
  const beat = async () => {
    while (!isOver && !people.haveLeft) await people.ask((client) => client.processes.heartbeat(run.id));
  };
  const follow = async () => {
    for (const [turn, calls] of plan.turns.entries())
      await Promise.all(calls.map((call) => make(people, tokens.LEDGERUN_TOKEN, call, `${call.args.ref} ${turn}`)));
    await people.ask((client) => client.processes.exit(run.id, { code: 0, signal: null }));
    isOver = true;
  };
  return { id: run.id, ended: Promise.all([beat(), follow()]) };
}

async function make(people, token, { tool, args }, key) {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json', 'idempotency-key': key };
  const [path, init] =
    tool === 'lookup' ? [`lookup?ref=${args.ref}`, {}] : [tool, { method: 'POST', body: JSON.stringify(args) }];
  for (; !people.haveLeft; await setTimeout(RETRY_MS)) {
    const signal = people.leaving.signal;
    const answer = await fetch(`${people.nextUrl()}/gateway/vendor/${path}`, { ...init, headers, signal })
      .then((response) => response.text())
      .catch(() => undefined);
    if (answer !== undefined && !/"code":"(unknown|unavailable)"/.test(answer)) return;
  }
}
