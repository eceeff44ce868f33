// A day's work in the system's own Firefox. Playwright drives only its own build of it, so this uses Puppeteer.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { launch } from 'puppeteer-core';
import { expect, onTestFinished, test } from 'vitest';
import { startGrid, testPolicy } from '../../support/grid.ts';
import { describeNeeding } from '../../support/needs.ts';
import { ScriptedAgent } from '../../support/scripted-agent.ts';
import { tempDir } from '../../support/temp-dir.ts';

async function openFirefox(downloads: string) {
  const browser = await launch({
    browser: 'firefox',
    executablePath: execFileSync('sh', ['-c', 'command -v firefox-esr'], { encoding: 'utf8' }).trim(),
    acceptInsecureCerts: true,
    defaultViewport: { width: 1280, height: 1000 },
    extraPrefsFirefox: {
      // With no names to look up and no proxy, its background services reach nobody.
      'network.dns.disabled': true,
      'network.trr.mode': 5,
      'network.proxy.type': 0,
      'network.connectivity-service.enabled': false,
      'network.captive-portal-service.enabled': false,
      'browser.download.folderList': 2,
      'browser.download.dir': downloads,
      'browser.download.alwaysOpenPanel': false,
    },
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  return page;
}

describeNeeding(['firefox-esr', 'bwrap'], 'the dashboard in Firefox', () => {
  test('signs in, approves a PC, downloads results, draws a window and shows every page', async () => {
    const downloads = tempDir();
    const policy = testPolicy({}, '[[default.window]]\ndays = "mon"\nfrom = "01:00"\nto = "02:00"\n');
    const [grid, page] = await Promise.all([startGrid({ policy }), openFirefox(downloads)]);
    const link = await grid.createLink({ role: 'agent', many: true });
    await grid.startAgent({ name: 'first', link, until: false });
    await expect.poll(() => grid.agent('first')).toBeDefined();
    await ScriptedAgent.join(link, 'second');
    const id = await grid.submit(['--range', '1..3', '--exec', 'cat', '--name', 'numbers']);

    const problems: string[] = [];
    page.on('pageerror', (error) => problems.push(String(error)));
    page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
    await page.evaluateOnNewDocument(
      `addEventListener('securitypolicyviolation', (e) => console.error(e.violatedDirective))`,
    );
    const button = (name: string, within = '') =>
      page.locator(`::-p-xpath(${within}//button[.="${name}" and not(@aria-disabled="true" or @disabled)])`);
    const go = (path: string) => page.locator(`nav a[href="#/${path}"]`).click();
    const valueOf = (expression: string) => expect.poll(() => page.evaluate(expression));
    const main = () => valueOf(`document.querySelector('main').innerText`);

    await page.goto(`https://${grid.address}/#/fleet`);
    await page.locator('input').fill(grid.link);
    await page.keyboard.press('Enter');
    await button('Revoke', '//tr[td/strong="second"]').click();
    await button('Not now').wait();
    await page.keyboard.press('Escape');
    await valueOf('document.activeElement.textContent').toBe('Revoke');
    await button('Approve', '//tr[td/strong="first"]').click({ count: 2, delay: 150 });
    await valueOf(`document.querySelector('.toast:popover-open span')?.textContent`).toBe('Approved first.');
    await valueOf('document.activeElement.className').toBe('table');

    await go('jobs');
    await page.locator('input[type=search]').click();
    await page.keyboard.type(id.slice(0, 8));
    await valueOf('location.hash').toBe(`#/jobs?search=${id.slice(0, 8)}`);
    await page.locator(`a[href="#/jobs/${id}"]`).click();
    await button('Download CSV').click();
    const file = join(downloads, 'numbers.csv');
    await expect.poll(() => existsSync(file) && readFileSync(file, 'utf8')).toBe('\uFEFFresult\n1\n2\n3\n');
    expect(await grid.agent('second')).toMatchObject({ standing: 'unapproved' });

    await go('windows');
    await page.waitForSelector('[role=gridcell]');
    const cells = await page.$$('[role=gridcell]');
    const wednesdayAt = (hour: number) => cells[2 * 48 + 2 * hour]!;
    await wednesdayAt(9).hover();
    await page.mouse.down();
    await wednesdayAt(11.5).hover();
    await page.mouse.up();
    await button('Apply').click();
    await expect.poll(async () => (await grid.api.call('getPolicy', {})).text).toMatch(/wed[^]*09:00[^]*12:00/);

    await page.setViewport({ width: 360, height: 740 });
    await page.reload();
    await page.waitForSelector('aside nav a');
    const paths = (await page.evaluate(
      `[...document.querySelectorAll('aside nav a')].map((a) => a.hash.slice(2))`,
    )) as string[];
    expect(paths).toContain('audit');
    for (const path of paths) {
      await go(path);
      await valueOf(`document.querySelector('[aria-current=page]').hash`).toBe(`#/${path}`);
      await main().not.toContain('Loading…');
      expect(
        await page.evaluate(`[document.querySelector('[role=alert]')?.innerText ?? '', scrollMaxX]`),
        path,
      ).toEqual(['', 0]);
    }
    await button('Sign out').click();
    await main().toContain('Sign in to Idlegrid');
    expect(problems).toEqual([]);
  });
});
