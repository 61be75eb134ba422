import { readFileSync } from 'node:fs';
import { defineAgent, sensitive } from 'ledgerun';
import { createClient } from 'ledgerun/client';
import { request } from 'undici';
import { describe, expect } from 'vitest';
import { z } from 'zod';
import { asProcess } from '../support/api.js';
import { expectAccessible, openPage } from '../support/browser.js';
import { call, citing, claim, setter, tool } from '../support/evidence.js';
import { startIssuer } from '../support/issuer.js';
import { programs } from '../support/programs.js';
import { agent, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const phone = { viewport: { width: 375, height: 720 } };
const cardOf = (page, id) => page.locator('article').filter({ hasText: id });

describe.skipIf(!programs.Chromium)('the console', () => {
  test('lets someone on a phone approve, deny, edit, settle, raise and revoke, and moves no card meanwhile', async ({
    start,
    defer,
  }) => {
    const [vendor, flaky] = [await startVendor(), await startVendor('drop')];
    const TEXT = '<img src=x onerror=alert(1)>\u202eevil\u200d\u3164';
    const runtime = await start([
      agent(vendorTool(vendor, { approval: 'call', summary: () => TEXT })),
      agent(vendorTool(flaky), undefined, { name: 'flaky' }),
      agent(vendorTool(vendor), [pay(7), report], { name: 'poor', budget: { steps: 1 } }),
    ]);
    const ids = [];
    for (const name of ['agent', 'agent', 'agent', 'agent', 'flaky', 'poor'])
      ids.push((await runtime.run(name, 'Go.')).id);
    const page = await openPage(defer, phone);
    await page.goto(runtime.signInLink());
    const [approved, denied, edited, revoked, settled, raised] = ids.map((id) => cardOf(page, id));
    expect(await approved.getByRole('heading').textContent()).toBe(
      '<img src=x onerror=alert(1)>\\u{202e}evil\\u{200d}\\u{3164}',
    );
    await expectAccessible(page);
    const places = () =>
      page.locator('article').evaluateAll((cards) => cards.slice(0, 6).map((card) => card.offsetTop));
    const before = await places();

    const dialog = page.getByRole('dialog');
    const ask = async (card, button, fields, confirm) => {
      await page.press(button, card);
      for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label).fill(value);
      await page.press(confirm, dialog);
      await dialog.waitFor({ state: 'detached' });
    };
    await page.press('Approve', approved);
    await ask(denied, 'Deny', { 'What the agent should know': 'Too much.' }, 'Deny');
    await ask(edited, 'Edit', { amount: '5,50' }, 'Approve these');
    await ask(revoked, 'Revoke run', {}, 'Revoke');
    await ask(settled, 'It happened', { 'How you know': 'It is in the dashboard.' }, 'Settle');
    await ask(raised, 'Raise budget', { 'limit on steps': '9' }, 'Resume');
    const runs = await Promise.all(ids.map(runtime.ended));
    expect(runs.map(({ status }) => status)).toEqual([
      'completed',
      'completed',
      'completed',
      'revoked',
      'completed',
      'completed',
    ]);
    expect([runs[1].output, vendor.effects.map(({ amount }) => amount).sort()]).toEqual([
      expect.stringContaining('Too much.'),
      [1, 5.5, 7],
    ]);

    const late = (await runtime.run('agent', 'Go.')).id;
    await cardOf(page, late).waitFor();
    await runtime.client.runs.revoke(late);
    await cardOf(page, late).getByText('No longer waiting').waitFor();
    expect([await places(), [...page.hosts]]).toEqual([before, ['127.0.0.1']]);
  });

  test('lets a settler reveal, a voter take a vote back, and nobody else decide', async ({ start, defer }) => {
    const input = z.object({ amount: sensitive(z.number()) });
    const runtime = await start([
      agent(vendorTool(await startVendor('drop'), { input }), [pay(98765), report]),
      agent(vendorTool({}, { approval: { roles: ['finance'], quorum: 2 } }), undefined, { name: 'dear' }),
      agent(vendorTool({}, { approval: 'call' }), undefined, { name: 'other' }),
    ]);
    const [lost, dear, other] = await Promise.all(['agent', 'dear', 'other'].map((name) => runtime.run(name, 'Go.')));
    const roles = ['settler', 'finance'];
    const token = await runtime.trail.identities.createToken({
      tenant: 'default',
      name: 'clerk',
      kind: 'person',
      roles,
    });
    const [{ id, digest }] = await runtime.pending(dear.id);
    await createClient({ url: runtime.url, token }).approvals.approve(id, { digest });
    const page = await openPage(defer);
    await page.goto(runtime.url);
    await page.getByLabel(/token/i).fill(token);
    await page.keyboard.press('Enter');

    await page.press('Take my vote back');
    await expect.poll(async () => (await runtime.pending(dear.id))[0].approvedBy).toEqual([]);
    expect(await cardOf(page, other.id).getByRole('button', { name: 'Approve' }).isDisabled()).toBe(true);
    await page.press('Reveal masked values', cardOf(page, lost.id));
    await page.getByText('98765').waitFor();
    await page.press('It happened');
    await page.getByLabel('How you know').fill('Seen.');
    await page.getByLabel('The result').fill('2027.10');
    await page.press('Settle');
    expect((await runtime.ended(lost.id)).output).toContain('2027.10');
  });

  test('acts once on a double click, and links no run for someone who may not open it', async ({ start, defer }) => {
    const runtime = await start(agent(vendorTool(await startVendor(), { approval: { roles: ['finance'] } })));
    const { id } = await runtime.run('agent', 'Go.');
    const clerk = { tenant: 'default', name: 'clerk', kind: 'person', roles: ['finance'] };
    const page = await openPage(defer);
    await page.goto(runtime.url);
    await page.getByLabel(/token/i).fill(await runtime.trail.identities.createToken(clerk));
    await page.keyboard.press('Enter');
    await cardOf(page, id).waitFor();
    expect(await page.getByRole('link', { name: id }).count()).toBe(0);

    const votes = [];
    page.on('request', (request) => request.url().endsWith('/approve') && votes.push(request));
    await page.getByRole('button', { name: 'Approve', exact: true }).click({ trial: true });
    await page
      .getByRole('button', { name: 'Approve', exact: true })
      .evaluate((button) => [button.click(), button.click()]);
    expect([(await runtime.ended(id)).status, votes.length]).toEqual(['completed', 1]);
  });

  test('leads from a figure to a run, a step, its events and an artifact, on pages that axe passes', async ({
    start,
    defer,
  }) => {
    const save = tool(
      'save',
      (_, ctx) =>
        ctx.retrieval({ source: 'wiki', documents: [{ name: 'spec' }] }) &&
        ctx.artifact({ name: 'price.js', content: 'x', derivedFrom: ['spec'] }),
      { effect: 'reversible' },
    );
    const script = [
      [call('save'), call('set', { key: 'a', value: 'new' })],
      citing((id) => claim('action', 'I saved it.', id('art'))),
      'Done.',
    ];
    const runtime = await start([
      agent([save, setter(new Map())], script, { claims: true }),
      agent([], ['Hello.'], { name: 'other' }),
    ]);
    await runtime.run('other', 'Go.');
    const page = await openPage(defer, { colorScheme: 'dark' });
    await page.goto(runtime.signInLink());
    const follow = async (name) => {
      await page.getByRole('link', { name }).first().click();
      await expectAccessible(page);
    };
    await follow('Runs');
    await page.press('Launch a run');
    await page.getByLabel('What it should do').fill('Save it.');
    await page.press('Launch');
    await page.getByText('chain verified').waitFor();
    await page.getByText('1 gap').waitFor();
    const id = /run_\w+/.exec(page.url())[0];

    await page.emulateMedia({ colorScheme: 'light' });
    for (const name of ['Overview', /^Calls$/, /^save/]) await follow(name);
    expect(await page.locator('tbody tr').count()).toBe(1);
    for (const name of [/^agent/, /1\.1 save/, 'Its events', 'artifact']) await follow(name);
    expect(await page.locator('.entry.chosen').textContent()).toContain('price.js@1');
    for (const name of ['conversation', 'changes', 'provenance', 'evaluations', 'timeline', /1\.2 set/])
      await follow(name);

    await page.press('Fork from here');
    await page.getByLabel('Another result').fill('other');
    await page.press('Fork');
    await page.getByText('They part at step 1.2.').waitFor();
    await expectAccessible(page);
    await page.keyboard.press('/');
    await page.keyboard.type(`${(await runtime.tools(id))[0].idempotencyKey}\n`);
    await page.getByText('The run was launched without a work reference.').waitFor();
    await expectAccessible(page);
  });

  test("shows a sub-agent's whole unknown write under its root, and raises the budget of the run above", async ({
    start,
    defer,
  }) => {
    const send = tool('send', () => Promise.reject(new Error('No answer.')), { effect: 'irreversible' });
    const child = agent(send, [call('send', { note: 'x'.repeat(2100), amount: 98765 }), 'Done.'], { name: 'child' });
    const runtime = await start(
      agent([], [call('child', { task: 'Go.' }), 'Done.'], { agents: [child], budget: { steps: 3 } }),
    );
    const { id } = await runtime.run('agent', 'Go.');
    const page = await openPage(defer);
    await page.goto(runtime.signInLink());
    await page.getByRole('heading', { name: 'Inbox' }).waitFor();
    await page.goto(`${runtime.url}/#/inbox?run=${id}`);
    await page.press('Raise budget');
    await page.getByLabel('limit on steps').fill('20');
    await page.press('Resume');
    await page.getByText('98765').waitFor();
    await page.goto(`${runtime.url}/#/runs/${id}`);
    await page.getByText('unknown outcome in a sub-agent').waitFor();
    expect((await runtime.client.runs.get(id)).budget.steps).toBe(20);
  });

  test('undoes and exports a run, and shows what a process is', async ({ start, defer }) => {
    const store = new Map([['a', 'old']]);
    const runtime = await start([
      agent(setter(store), [call('set', { key: 'a', value: 'new' }), 'Done.']),
      defineAgent({ name: 'outside', external: true }),
    ]);
    const { id } = await runtime.run('agent', 'Go.');
    const page = await openPage(defer);
    await page.goto(runtime.signInLink());
    await page.getByRole('heading', { name: 'Inbox' }).waitFor();
    await page.goto(`${runtime.url}/#/runs/${id}`);
    await page.press('Export');
    await page.getByLabel('Include prompts').check();
    const [download] = await Promise.all([page.waitForEvent('download'), page.press('Download')]);
    const lines = readFileSync(await download.path(), 'utf8');
    expect([download.suggestedFilename(), lines]).toEqual([`${id}.jsonl`, expect.stringContaining('Done.')]);

    await page.press('Undo');
    await page.press('Make a plan');
    await page.getByText(/^undo op_/).waitFor();
    expect(store.get('a')).toBe('new');
    await page.press('Approve');
    await expect.poll(() => store.get('a')).toBe('old');

    await page.goto(`${runtime.url}/#/runs/${(await asProcess(runtime, defer, { agent: 'outside' })).id}`);
    await page.getByText('/bin/agent (sha256 000000000000), pid 1 on here, in /').waitFor();
    await page.getByText(/started \S+ ago/).waitFor();
  });

  test('never lets an open form accept another gap than the one it was opened for', async ({ start, defer }) => {
    const send = tool('send', () => Promise.reject(new Error('No answer.')), { effect: 'irreversible' });
    const save = tool('save', () => 1, { effect: 'reversible' });
    const runtime = await start(agent([send, save], [[call('send'), call('save')], 'Done.']));
    const { id } = await runtime.run('agent', 'Go.');
    await expect.poll(async () => (await runtime.client.runs.report(id)).gaps.length).toBe(2);
    const { gaps } = await runtime.client.runs.report(id);
    const page = await openPage(defer);
    await page.goto(runtime.signInLink());
    await page.getByRole('heading', { name: 'Inbox' }).waitFor();
    await page.goto(`${runtime.url}/#/runs/${id}/report`);
    await page.press('Accept', page.locator('.entry').filter({ hasText: 'no known outcome' }));
    const { operationId } = gaps.find(({ kind }) => kind === 'no_outcome');
    await runtime.client.writes.settle(operationId, { outcome: 'failed', reason: 'It is not there.' });
    await page.getByText('no known outcome').waitFor({ state: 'detached' });
    expect(await page.getByRole('dialog').count()).toBe(0);
  });

  test('signs in once by a link, by a token, or at an OpenID provider, and keeps the deep link', async ({
    start,
    defer,
  }) => {
    const oidc = {
      issuer: (await startIssuer(defer)).issuer,
      audience: 'ledgerun',
      clientId: 'ledgerun',
      roles: () => ['viewer'],
    };
    const runtime = await start(agent([], ['Hello.']), { config: { oidc } });
    const { id } = await runtime.run('agent', 'Go.');
    const [page, link] = [await openPage(defer), runtime.signInLink()];
    await page.goto(link);
    await page.press('Sign out');
    await page.goto(link);
    await page.getByText('This link has been used').waitFor();
    await expectAccessible(page);
    await page.getByLabel('Token').fill(runtime.token);
    await page.press('Sign in');
    await page.press('Sign out');

    await page.goto(`${runtime.url}/#/runs/${id}/conversation`);
    await page.press('Continue with your organisation');
    await page.locator('[name=login]').fill('lead');
    await page.locator('[name=password]').fill('any');
    await page.press('Sign-in');
    await page.press('Continue');
    await page.getByText('lead · default').waitFor();
    await page.getByText('needs the role reader').waitFor();
    expect([
      page.url(),
      await page
        .context()
        .cookies(runtime.url)
        .then((all) => all.filter(({ name }) => !name.startsWith('_'))),
    ]).toEqual([`${runtime.url}/#/runs/${id}/conversation`, []]);
  });
});

test("the console is served under a strict policy, and not under a stranger's name", async ({ start }) => {
  const { url } = await start(agent([], ['Hello.']), { config: { url: 'https://runs.example.com' } });
  const answers = await Promise.all(
    ['localhost', 'runs.example.com', 'rebound.example.com'].map((host) => request(url, { headers: { host } })),
  );
  await Promise.all(answers.map(({ body }) => body.dump()));
  expect(answers.map(({ statusCode }) => statusCode)).toEqual([200, 200, 403]);
  expect(answers[0].headers['content-security-policy']).toMatch(
    /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
  );
});
