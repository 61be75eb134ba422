import { expect, test } from 'vitest';
import { root, startNode } from '../support/processes.js';

test('the demo makes one deployment through a dropped connection and a kill', async () => {
  const { code, stdout } = await startNode([`${root}node_modules/.bin/jiti`, `${root}examples/release/demo.ts`]).exited;
  expect(stdout).toMatch(
    /model is scripted[\s\S]*approves by itself[\s\S]*after connection[\s\S]*after lost_worker[\s\S]*Verified/,
  );
  expect(stdout).toContain('saw 3 requests, and made 1 deployment');
  expect(code).toBe(0);
});
