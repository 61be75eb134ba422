import { defineConfig } from 'vitest/config';

const common = {
  globalSetup: ['test/support/servers.ts'],
  testTimeout: 90_000,
  hookTimeout: 90_000,
  maxConcurrency: 6,
  expect: { poll: { timeout: 30_000, interval: 25 } },
  // Node loads these itself: the package as users get it, and agents whose code must be the same in every process.
  server: { deps: { external: [/\/dist\//, /\/test\/support\/.*\.js$/] } },
};

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      { test: { ...common, name: 'product', include: ['test/**/*.test.ts'], exclude: ['test/{shared,package}/**'] } },
      { test: { ...common, name: 'shared', include: ['test/shared/*.test.ts'] } },
      { test: { ...common, name: 'package', include: ['test/package/*.test.ts'] } },
    ],
  },
});
