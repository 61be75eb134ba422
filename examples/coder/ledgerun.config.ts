// REPO=$(npx jiti examples/coder/make-repo.ts)
// npx ledgerun dev --config examples/coder/ledgerun.config.ts
// npx ledgerun run coder "Make the price follow the spec." --work CR-7 --context "{\"repo\":\"$REPO\"}"
// npx ledgerun report RUN
import { defineAgent, defineConfig, workspaceTools } from 'ledgerun';
import { type ScriptedTurn, scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';

const tools = workspaceTools<{ repo: string }>({
  root: ({ context }) => context.repo,
  checks: {
    unit: { command: ['node', 'test/price.test.js'], testSet: ['test/price.test.js'] },
    legacy: { command: ['node', 'test/legacy.test.js'], testSet: ['test/legacy.test.js'] },
  },
});

/** The ids of one kind that the model has been shown, in order. */
const shown = ({ prompt }: ScriptedTurn, kind: string): string[] =>
  JSON.stringify(prompt).match(new RegExp(`${kind}_\\w{26}`, 'g')) ?? [];
const claim = (kind: string, statement: string, evidence: string | undefined) => ({
  tool: 'claim',
  args: { kind, statement, evidence: [evidence] },
});

// A script stands in for a model, so that this runs without an API key. Its last claim is false.
const model = scriptedModel([
  ['SPEC.md', 'price.js'].map((path) => ({ tool: 'read_file', args: { path } })),
  { tool: 'edit_file', args: { path: 'price.js', old: '1.16', new: '1.19' } },
  [
    {
      tool: 'write_file',
      args: { path: 'docs/vat.md', content: 'Prices include VAT of 19 percent.\n', sources: ['SPEC.md'] },
    },
    { tool: 'delete_file', args: { path: 'old-rate.sh' } },
  ],
  ['unit', 'legacy'].map((name) => ({ tool: 'run_check', args: { name } })),
  (turn) => [
    claim('source', 'The spec says "VAT is 19 percent".', shown(turn, 'src')[0]),
    claim('action', 'I changed the rate in price.js.', shown(turn, 'art')[0]),
    claim('check', 'The unit tests pass.', shown(turn, 'chk')[0]),
    claim('check', 'The legacy tests pass too.', shown(turn, 'chk')[1]),
  ],
  'The rate is now 19 percent. Everything is saved and tested.',
]);

const coder = defineAgent({
  name: 'coder',
  instructions: 'Change the code as you are asked, run the checks, and claim what your answer relies on.',
  model,
  context: z.object({ repo: z.string() }),
  tools,
  claims: true,
  critical: true,
  tasks: [
    {
      name: 'vat',
      description: 'Charge the new rate.',
      artifacts: ['price.js'],
      checks: ['unit', 'legacy'],
      signOffs: ['approver'],
    },
  ],
});

export default defineConfig({ agents: [coder], prices: { scripted: { input: 2, output: 10 } } });
