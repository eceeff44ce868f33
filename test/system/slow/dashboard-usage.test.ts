// The page of usage, in real Chromium against a real coordinator.
import { readFileSync } from 'node:fs';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { press, textOf, useBrowser } from '../../support/browser.ts';
import { startGrid } from '../../support/grid.ts';
import { describeNeeding } from '../../support/needs.ts';
import { ScriptedAgent } from '../../support/scripted-agent.ts';

const name = '=<img src=x onerror=alert(1)><i>wages';
const go = (page: Page, section: string) => page.getByRole('navigation').getByRole('link', { name: section }).click();

describeNeeding(['chromium'], 'the dashboard', () => {
  const open = useBrowser();

  test("the page of usage gives core-hours and their CSV, and changes a team's terms", async () => {
    const grid = await startGrid();
    const link = await grid.createLink({ role: 'submit', team: 'payroll' });
    const args = ['run', '--detach', '--range', '1..1', '--exec', 'cat', '--name', name];
    await grid.run(args, { env: { IDLEGRID_LINK: link } });
    const agent = await ScriptedAgent.start(grid, 'pc');
    await agent.report(await agent.next('lease'), 0, ['1']);
    const page = await open(grid);
    await go(page, 'Usage');
    await textOf(page.getByRole('table', { name: 'Usage by team' })).toMatch(/payroll\s+<0.001/);
    await textOf(page.getByRole('main')).toMatch(/not kept for fewer than 5 desks/);
    await press(page, 'By job');
    await textOf(page.getByRole('table', { name: 'Usage by job' })).toContain(name);
    const [file] = await Promise.all([page.waitForEvent('download'), press(page, 'Download CSV')]);
    expect(file.suggestedFilename()).toMatch(/^usage-\d{4}-\d\d-by-job\.csv$/);
    expect(readFileSync(await file.path(), 'utf8')).toContain(`"'${name}"`);

    const row = page.getByRole('table', { name: 'Teams' }).getByRole('row', { name: /payroll/ });
    await press(row, 'Change');
    await page.getByLabel('Share', { exact: true }).fill('4');
    await page.getByLabel('The most that it may store').fill('10B');
    await press(page, 'Save');
    await textOf(row).toMatch(/Over its limit\s+4\s.*10B/s);
    const member = await open(grid, '', { link });
    await go(member, 'Usage');
    await textOf(member.getByRole('table', { name: 'Teams' })).toMatch(/^(?!.*(default|Change)).*payroll/s);
  });
});
