import { setTimeout } from 'node:timers/promises';
import { createClient } from 'ledgerun/client';
import { ALLOWANCE, callsOf, RULES, refOf, TENANT_ALLOWANCE } from './plans.js';
import { startProgram } from './program.js';

const RETRY_MS = 100;
const VOTE_MS = 300;
const PATIENCE_MS = 120_000;

/** Launch, approve, deny, settle, resume and revoke, over HTTP. They note what they did before they do it. */
export class People {
  /** By the name of the launch. */
  runs = new Map();
  revoked = new Map();
  approved = [];
  denied = new Set();
  raised = [];
  tenantLimit = TENANT_ALLOWANCE;
  /** Every write that was ever seen to be unknown, and the refs of those that were settled as failed. */
  settled = new Set();
  failed = new Set();
  plannedTwice = new Set();
  turn = 0;
  programs = [];
  leaving = new AbortController();

  constructor(machines, vendor, dice, tokens) {
    const urls = machines.servers.map(({ ready }) => ready.url);
    Object.assign(this, {
      vendor,
      dice,
      urls,
      clients: tokens.map((token) => urls.map((url) => createClient({ url, token }))),
    });
  }

  get haveLeft() {
    return this.leaving.signal.aborted;
  }

  /** Ends the programs that are still stuck. */
  leave() {
    this.leaving.abort();
    return Promise.all(this.programs);
  }

  nextUrl() {
    return this.urls[this.turn++ % this.urls.length];
  }

  /** Asks the servers in turn until one answers. Nothing, if someone else was first. */
  async ask(request, person = 0) {
    for (const deadline = Date.now() + PATIENCE_MS; ; await setTimeout(RETRY_MS)) {
      const clients = this.clients[person];
      try {
        return await request(clients[this.turn++ % clients.length]);
      } catch (error) {
        if (error.code === 'conflict') return undefined;
        if (error.code !== 'unavailable' || Date.now() > deadline) throw error;
      }
    }
  }

  async launch(launch) {
    const { name, agent, plan, budget, work } = launch;
    const refs = callsOf(plan).map(({ args }) => args.ref);
    for (const ref of refs.filter((one, index) => refs.indexOf(one) < index)) this.plannedTwice.add(ref);
    const request = { agent, input: JSON.stringify(plan), budget, work };
    const launching =
      agent === 'outside'
        ? startProgram(this, launch)
        : this.ask((client) => client.runs.launch(request, { idempotencyKey: name }));
    this.runs.set(
      name,
      launching.then(({ id }) => id),
    );
    this.programs.push((await launching).ended);
  }

  async revoke(name) {
    const id = await this.runs.get(name);
    await setTimeout(this.dice.between(0, 200, name, 'revoke after'));
    await this.revokeRun(id);
  }

  async revokeRun(id) {
    if (await this.ask((client) => client.runs.revoke(id))) this.revoked.set(id, Date.now());
  }

  /** Deals with all that waits for a person. Gives the number of runs that are open. */
  async round() {
    const list = (request) => this.ask((client) => request(client, { limit: 1000 }));
    const [{ approvals }, { operations }, waiting, running] = await Promise.all([
      list((client, all) => client.approvals.list({ status: 'pending', ...all })),
      list((client, all) => client.writes.list({ status: 'unknown', ...all })),
      ...['waiting', 'running'].map((status) => list((client, all) => client.runs.list({ status, ...all }))),
    ]);
    const paused = waiting.runs.filter(
      ({ waitingFor, needsPerson }) => needsPerson && /budget|breaker/.test(waitingFor),
    );
    const pauses = await Promise.all(paused.map(({ id }) => this.ask((client) => client.runs.get(id))));
    const heldByTenant = pauses.find(({ pausedBy }) => pausedBy?.owner === 'tenant');
    await Promise.all([
      ...approvals.map((approval) => this.decide(approval)),
      ...operations.map((operation) => this.settle(operation)),
      ...pauses.map((run) => this.resume(run)),
      heldByTenant && this.raiseTenant(heldByTenant),
    ]);
    return waiting.runs.length + running.runs.length;
  }

  async decide({ id, digest, runId, operationId, tool, args, earlier }) {
    const [{ scope, quorum }, ref] = [RULES[tool] ?? RULES.charge, refOf(args)];
    if (earlier || this.dice.roll(ref, 'denied') < 0.15) {
      // Only what was planned twice can be a duplicate.
      if (!earlier || this.plannedTwice.has(ref)) this.denied.add(scope === 'run' ? `${runId} ${tool}` : ref);
      return this.ask((client) => client.approvals.deny(id));
    }
    // Only the last vote allows the call, and it takes its time.
    for (let person = quorum - 1; person >= 0; person--) {
      if (person < quorum - 1) await setTimeout(VOTE_MS);
      if (person === 0) this.approved.push({ at: Date.now(), runId, operationId, tool, ref, scope });
      await this.ask((client) => client.approvals.approve(id, { digest }), person);
    }
  }

  /** A request that has had no effect yet is first cancelled at the vendor, as a careful person would do. */
  async settle({ id, calls, input }) {
    const ids = calls.map((call) => call.id);
    for (const callId of ids) this.vendor.cancelled.add(callId);
    const outcome = this.vendor.effects().some(({ callId }) => ids.includes(callId)) ? 'succeeded' : 'failed';
    this.settled.add(id);
    if (outcome === 'failed') this.failed.add(refOf(JSON.parse(input.excerpt)));
    await this.ask((client) => client.writes.settle(id, { outcome, reason: "From the vendor's ledger." }));
  }

  async resume({ id, pause, pausedBy, budget, spent }) {
    if (pausedBy?.type === 'breaker.tripped') await this.ask((client) => client.runs.resume(id));
    if (pausedBy?.owner !== id) return;
    const [, kind] = /^The (\w+) budget/.exec(pause);
    const limit = kind === 'time' ? 2 * spent.timeMs : budget[kind] + ALLOWANCE[kind];
    this.raised.push({ at: Date.now(), id, limit });
    await this.ask((client) => client.runs.resume(id, { budget: { [kind]: limit } }));
  }

  /** One raise must let every run go on that the tenant's budget holds. */
  async raiseTenant({ id }) {
    this.tenantLimit += TENANT_ALLOWANCE;
    const tenantBudget = { usd: this.tenantLimit };
    this.raised.push({ at: Date.now(), id: 'tenant', limit: tenantBudget.usd });
    await this.ask((client) => client.runs.resume(id, { tenantBudget }));
  }
}
