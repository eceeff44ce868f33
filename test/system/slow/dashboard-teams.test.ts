// What the dashboard shows a team, and the admin, in real Chromium.
import { Endpoint } from '@idlegrid/endpoint';
import { parseLink } from '@idlegrid/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { press, textOf, useBrowser } from '../../support/browser.ts';
import { commandOf, planOfOneRecord } from '../../support/file-jobs.ts';
import { startGrid } from '../../support/grid.ts';
import { describeNeeding } from '../../support/needs.ts';
import { ScriptedAgent } from '../../support/scripted-agent.ts';

describeNeeding(['chromium'], 'the dashboard', () => {
  const open = useBrowser();

  test("shows a team only its own on every page, and lets the admin act on any team's", async () => {
    const grid = await startGrid();
    const pc = await ScriptedAgent.start(grid, 'pc');
    const fill = async (team: string) => {
      const link = await grid.createLink({ role: 'submit', team, name: `${team} clerk` });
      const api = new Endpoint(parseLink(link));
      onTestFinished(() => api.close());
      const [tasks, plan] = [[commandOf()], { ...planOfOneRecord(), name: `${team} report` } as never];
      const timing = { cron: '0 2 1 1 *', timezone: 'UTC', overlap: false, catchUp: false };
      await api.call('putSchedule', { name: 'nightly', body: { ...timing, tasks, plan } });
      return { link, job: (await api.call('submit', { body: { tasks, plans: [plan] } })).ids[0]! };
    };
    const payroll = await fill('payroll');
    await pc.next('lease');
    const sales = await fill('sales');

    const member = await open(grid, '', { link: sales.link, provokes: /status of 404/ });
    const pages = { '': 'sales report', fleet: "another team's job", jobs: 'sales report', schedules: 'nightly' };
    for (const [path, shown] of Object.entries(pages)) {
      await member.goto(`https://${grid.address}/#/${path}`);
      await textOf(member.locator('main')).toContain(shown);
      expect(await member.content()).not.toMatch(new RegExp(`payroll|${payroll.job}`));
    }
    await member.goto(`https://${grid.address}/#/jobs/${payroll.job}`);
    await textOf(member.locator('main')).toContain('There is no job');

    const admin = await open(grid, 'jobs');
    await admin.getByRole('link', { name: 'payroll', exact: true }).click();
    await expect.poll(() => admin.getByRole('link', { name: /report/ }).allTextContents()).toEqual(['payroll report']);
    await admin.goto(`https://${grid.address}/#/schedules`);
    await admin.getByRole('row', { name: /sales/ }).getByRole('button', { name: 'Remove' }).click();
    await admin.getByRole('dialog').getByRole('button', { name: 'Remove' }).click();
    await expect.poll(() => grid.api.call('listSchedules', {})).toMatchObject([{ team: 'payroll' }]);

    await admin.goto(`https://${grid.address}/#/tokens`);
    await press(admin, 'Make a link');
    await admin.getByLabel('Role').selectOption('submit');
    await admin.getByLabel('Team, whose jobs it sees').fill('payroll');
    await admin.getByLabel('Pools that it may use').fill('finance');
    await press(admin, 'Make the link');
    await expect
      .poll(() => grid.api.call('listTokens', {}))
      .toContainEqual(expect.objectContaining({ role: 'submit', team: 'payroll', pools: ['finance'] }));
  });
});
