import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { LedgerunError, messageOf } from '../../core/errors.js';
import type { Common } from '../options.js';
import { print } from '../output/text.js';

const CONFIG = `import { appendFile } from 'node:fs/promises';
import { defineAgent, defineConfig, defineTool } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';

const saveNote = defineTool({
  name: 'save_note',
  description: 'Add a line to the notes file.',
  input: z.object({ text: z.string() }),
  effect: 'irreversible', // so a person approves each call
  summary: ({ text }) => \`Add "\${text}" to notes.txt\`,
  run: async ({ text }) => {
    await appendFile('notes.txt', \`\${text}\\n\`);
    return 'Saved.';
  },
});

// A script needs no API key. For a real model, import { openai } from '@ai-sdk/openai' and use openai('gpt-5').
const model = scriptedModel([({ input }) => ({ tool: 'save_note', args: { text: input } }), ({ results }) => \`\${results[0]}\`]);

export default defineConfig({
  agents: [defineAgent({ name: 'notes', model, instructions: 'Save what the user wants to remember.', tools: [saveNote] })],
});
`;

export function init(dir: string, options: Common): void {
  const config = resolve(dir, 'ledgerun.config.ts');
  try {
    mkdirSync(dir, { recursive: true });
    writeFileSync(config, CONFIG, { flag: 'wx' });
    ignoreDataFolder(resolve(dir, '.gitignore'));
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    const cause =
      code === 'EEXIST' && syscall === 'open' ? `${config} exists, and was left as it is` : messageOf(error);
    throw new LedgerunError('conflict', `${cause}. Name another folder: ledgerun init DIR`);
  }
  const next = [
    ...(dir === '.' ? [] : [`cd ${dir}`]),
    ...(hasZod(config) ? [] : ['npm install zod']),
    'npx ledgerun dev',
    'npx ledgerun run notes "Buy milk"   # in another terminal',
  ];
  print(options, { config, next }, () => `Wrote ${config}. Next:\n\n  ${next.join('\n  ')}`);
}

function ignoreDataFolder(file: string): void {
  const rules = readFileSync(file, { encoding: 'utf8', flag: 'a+' });
  if (!/^\/?\.ledgerun\/?\s*$/m.test(rules)) appendFileSync(file, `${/[^\n]$/.test(rules) ? '\n' : ''}.ledgerun/\n`);
}

function hasZod(config: string): boolean {
  try {
    return Boolean(createRequire(config).resolve('zod'));
  } catch {
    return false;
  }
}
