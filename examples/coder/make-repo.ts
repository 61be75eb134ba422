// Makes a small git repository for the example to work in, and prints where it is.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const repo = process.argv[2] ?? mkdtempSync(join(tmpdir(), 'shop-'));
const expecting = (cents: number): string => `require('node:assert').equal(require('../price.js')(100), ${cents});\n`;
const files = {
  'SPEC.md': '# Prices\n\nFrom January, VAT is 19 percent.\n',
  'price.js': 'module.exports = (net) =>\r\n  Math.round(net * 1.16);\r\n',
  'old-rate.sh': '#!/bin/sh\necho 16\n',
  'test/price.test.js': expecting(119),
  'test/legacy.test.js': expecting(116),
};
mkdirSync(join(repo, 'test'), { recursive: true });
for (const [name, text] of Object.entries(files))
  writeFileSync(join(repo, name), text, { mode: name.endsWith('.sh') ? 0o755 : 0o644 });
const author = ['-c', 'user.name=example', '-c', 'user.email=example@localhost', '-c', 'commit.gpgsign=false'];
for (const args of [
  ['init', '-q'],
  ['add', '.'],
  [...author, 'commit', '-qm', 'Charge VAT'],
])
  execFileSync('git', args, { cwd: repo });
console.log(repo);
