export const WRITES = ['charge', 'mail', 'ticket', 'invoice', 'note', 'wire', 'ping', 'ship', 'restart'];
/** What people must have said before a call. It is stated here, so that the checks need not take the product's word. */
export const RULES = {
  charge: { scope: 'call', quorum: 1 },
  wire: { scope: 'call', quorum: 2 },
  note: { scope: 'run', quorum: 1 },
};
/** The first limit of each kind of budget, and what a person adds each time that it is reached. */
export const ALLOWANCE = { usd: 2, steps: 3, tokens: 250_000, time: 500 };
/** The same for the tenant's dollars. */
export const TENANT_ALLOWANCE = 10;
/** What the model writes at each call. */
export const TOKENS_PER_CALL = 100_000;
/** Calls that may be out at once. */
export const CAPS = { account: 12, tenant: 20 };

const KINDS = [
  ...['plain', 'plain', 'plain', 'plain', 'workflow', 'workflow', 'workflow', 'process', 'tree', 'twins'],
  ...Object.keys(ALLOWANCE),
];

/**
 * What each launch does. A plan is a list of turns, each of calls that are made at once. Every write has a `ref` of its
 * own, which begins with the name of its tree.
 */
export function launchesOf(dice, count) {
  const launches = [];
  for (let index = 0; launches.length < count; index++) {
    const name = `t${index}`;
    const kind = dice.pick(KINDS, name);
    const launch = {
      name,
      agent: { workflow: 'flow', process: 'outside' }[kind] ?? 'lead',
      plan: SPENDERS[kind]?.(name) ?? planOf(dice, name, kind === 'tree' ? ['helper', 'junior'] : []),
      budget: kind in ALLOWANCE ? { [kind]: ALLOWANCE[kind] } : undefined,
      // It is revoked when the vendor has seen so many of its requests.
      revokeAt: dice.roll(name, 'revoked') < 0.2 ? dice.between(1, 6, name, 'revoke at') : undefined,
    };
    launches.push(launch);
    if (kind !== 'twins') continue;
    // Two runs on one ticket, which both make its invoice.
    const [twin, invoice] = [`${name}b`, [{ tool: 'invoice', args: { ref: `${name}.shared` } }]];
    Object.assign(launch, { work: name, revokeAt: undefined }).plan.turns.unshift(invoice);
    launches.push({ name: twin, agent: 'lead', work: name, plan: { ref: twin, turns: [invoice] } });
  }
  return launches.slice(0, count);
}

function planOf(dice, ref, below) {
  const turns = Array.from({ length: dice.between(1, 3, ref, 'turns') }, (_, turn) =>
    Array.from({ length: dice.between(1, 2, ref, turn) }, (_, index) => ({
      tool: dice.pick(['lookup', 'lookup', ...WRITES], ref, turn, index),
      args: { ref: `${ref}.${turn}-${index}` },
    })),
  );
  // The model forgets what it has done, and plans it again.
  if (dice.roll(ref, 'again') < 0.25) turns.push(turns[0].filter(({ tool }) => tool !== 'note'));
  if (below.length > 0) turns[0] = [...turns[0], child(below[0], planOf(dice, `${ref}.c`, below.slice(1)))];
  return { ref, turns: turns.filter((calls) => calls.length > 0) };
}

/** Plans that want several times their budget. */
const SPENDERS = {
  usd: (ref) => threeChildren(ref, (own) => [twice('buy', own)]),
  tokens: (ref) => threeChildren(ref, () => []),
  // Reads wait for no person, so all the time until its first pause counts.
  time: (ref) => ({ ref, turns: [0, 1, 2].map((turn) => twice('lookup', `${ref}.${turn}`)) }),
};

const twice = (tool, ref) => [0, 1].map((index) => ({ tool, args: { ref: `${ref}.${index}` } }));

function threeChildren(ref, turnsOf) {
  const refs = [0, 1, 2].map((index) => `${ref}.c${index}`);
  return { ref, turns: [refs.map((own) => child('helper', { ref: own, turns: turnsOf(own) }))] };
}

const child = (tool, plan) => ({ tool, args: { task: JSON.stringify(plan) } });

/** The calls of a plan and of its children. */
export function callsOf({ turns }) {
  return turns.flat().flatMap((call) => (call.args.task ? callsOf(JSON.parse(call.args.task)) : call));
}

export const treeOf = (ref) => ref.split('.')[0];

/** Of a tool's arguments, or of a request at the gateway. */
export const refOf = ({ ref, body }) => ref ?? (typeof body === 'string' ? JSON.parse(body) : body).ref;
