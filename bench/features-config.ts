import { fileURLToPath } from 'node:url';
import { defineAgent, defineConfig, defineTool, sensitive } from 'ledgerun';
import { type ScriptedReply, scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';

/** Text of uneven lines in several scripts, unlike that of the other benchmarks. */
export function prose(seed: number, lines: number): string {
  const words = [
    'Übergabe',
    'invoice',
    '請求書',
    'total: 1.204,50 €',
    '"quoted"',
    'https://example.com/a?b=1',
    'ok',
    '🙂',
  ];
  return Array.from({ length: lines }, (_, line) =>
    Array.from({ length: 3 + ((seed + line) % 9) }, (_, at) => words[(seed + line * 3 + at * at) % words.length]).join(
      ' ',
    ),
  ).join('\n');
}

const pages = new Map<string, string>();
const input = z.object({ step: z.number(), owner: sensitive(z.string()).optional() }).loose();
const pageOf = ({ step }: { step: number }, { work }: { work?: string }): string => `${work}/${step}`;
const common = { description: '', input, approval: 'none', externalPrincipal: 'vendor' } as const;
const tools = [
  defineTool({
    ...common,
    name: 'read',
    effect: 'read',
    run({ step }, ctx) {
      ctx.retrieval({ source: 'wiki', documents: [{ name: `page ${step}`, text: prose(step, 20) }] });
      return prose(step, 20);
    },
  }),
  defineTool({
    ...common,
    name: 'write',
    effect: 'reversible',
    mutation: { target: pageOf, observe: (args, ctx) => pages.get(pageOf(args, ctx)) },
    run(args, ctx) {
      pages.set(pageOf(args, ctx), prose(args.step, 10));
      ctx.artifact({ name: `draft ${args.step % 7}`, content: prose(args.step, 10) + args.step, derivedFrom: 'read' });
    },
    undo: (args, ctx) => void pages.delete(pageOf(args, ctx)),
  }),
  defineTool({ ...common, name: 'pay', approval: 'call', run: () => 'Paid.' }),
];

const times = <T>(count: string, make: (index: number) => T): T[] =>
  Array.from({ length: Number(count) }, (_, index) => make(index));
const mixed = scriptedModel(({ turn, input: turns, results }): ScriptedReply => {
  if (turn >= Number(turns)) return 'Done.';
  if (turn % 3 === 0) return { tool: 'read', args: { step: turn } };
  if (turn % 3 === 1) return { tool: 'write', args: { step: turn, owner: `owner-${turn}@example.com` } };
  return {
    tool: 'claim',
    args: { kind: 'action', statement: 'I wrote it.', evidence: String(results[0]).match(/op_\w+/) },
  };
});
const child = defineAgent({
  name: 'child',
  tools,
  model: scriptedModel([{ tool: 'read', args: { step: 1 } }, 'Done.']),
});

export default defineConfig({
  agents: [
    defineAgent({ name: 'mixed', tools, claims: true, model: mixed }),
    defineAgent({
      name: 'parent',
      agents: [child],
      model: scriptedModel([
        ({ input }) => times(input, (index) => ({ tool: 'child', args: { task: `Part ${index}` } })),
        'Done.',
      ]),
    }),
    defineAgent({
      name: 'payer',
      tools,
      model: scriptedModel([({ input }) => times(input, (step) => ({ tool: 'pay', args: { step } })), 'Done.']),
    }),
    defineAgent({ name: 'chat', conversation: true, model: scriptedModel(({ turn }) => prose(turn, 5)) }),
    defineAgent({ name: 'talker', stream: true, model: scriptedModel([({ input }) => prose(1, Number(input))]) }),
    defineAgent({ name: 'reader', model: scriptedModel(['Read.']) }),
    defineAgent({ name: 'flow', workflow: 'steps', tools }),
  ],
  workflows: fileURLToPath(new URL('workflows.ts', import.meta.url)),
});
