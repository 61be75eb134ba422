import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { expect } from 'vitest';
import { programs } from './programs.js';

/** A page in Chromium. The test fails if it throws, breaks the content security policy, or asks another machine. */
export async function openPage(defer, options = {}) {
  const browser = await chromium.launch({
    executablePath: programs.Chromium,
    args: ['--disable-background-networking', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  const page = await browser.newPage(options);
  const [problems, hosts] = [[], new Set()];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && problems.push(message.text()));
  page.on('request', (request) => hosts.add(new URL(request.url()).hostname));
  defer(async () => {
    await browser.close();
    expect(problems).toEqual([]);
  });
  return Object.assign(page, {
    hosts,
    press: (name, within = page) => within.getByRole('button', { name, exact: true }).click(),
  });
}

export async function expectAccessible(page) {
  await expect.poll(() => page.getByText('Loading…').count()).toBe(0);
  const { violations } = await page.evaluate(`${axe.source}; axe.run()`);
  const serious = violations.filter(({ impact }) => ['serious', 'critical'].includes(impact));
  expect(
    serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
    page.url(),
  ).toEqual([]);
  expect(await page.evaluate('document.documentElement.scrollWidth - innerWidth'), page.url()).toBeLessThanOrEqual(0);
}
