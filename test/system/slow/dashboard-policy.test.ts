// Idle windows, the what-if and the policy's text, in real Chromium.
import { expect, onTestFinished, test } from 'vitest';
import { press, textOf, useBrowser } from '../../support/browser.ts';
import { startDesktop } from '../../support/desktop.ts';
import { startGrid, testPolicy } from '../../support/grid.ts';
import { describeNeeding } from '../../support/needs.ts';
import { officeWeek } from '../../support/office-week.ts';
import { apply, cell, drag, policyOf } from '../../support/policy-page.ts';
import { ScriptedAgent } from '../../support/scripted-agent.ts';

/** A zone in which it is now between 12:00 and 13:00, and the day there. */
function whereItIsNoon() {
  const now = new Date();
  const ahead = 12 - now.getUTCHours();
  return { timezone: `Etc/GMT${ahead > 0 ? '-' : '+'}${Math.abs(ahead)}`, today: (now.getUTCDay() + 6) % 7 };
}

describeNeeding(['chromium', 'bwrap', 'Xvfb'], "the dashboard's policy pages", () => {
  const open = useBrowser();

  test('an agent obeys a window that is dragged, and one that is drawn by keyboard', async () => {
    const { timezone, today } = whereItIsNoon();
    const policy = testPolicy({ idle_after: '1s' }, `\n# Keep this remark.\n[pool.sales]\ntimezone = "${timezone}"\n`);
    const [grid, desktop] = await Promise.all([startGrid({ policy }), startDesktop()]);
    onTestFinished(() => desktop.stop());
    const { name } = await grid.startAgent({ dedicated: false, pools: ['sales'], env: desktop.env });
    const page = await open(grid, 'windows?pool=sales');
    await expect.poll(() => grid.agent(name)).toMatchObject({ state: 'ready' });

    await press(page, 'Never');
    await drag(page, [0, 18], [6, 21.5]);
    await apply(page);
    expect((await policyOf(grid)).text).toBe(
      `${policy}\n[[pool.sales.window]]\ndays = "mon-sun"\nfrom = "18:00"\nto = "22:00"\n`,
    );
    await expect.poll(async () => (await grid.agent(name))!.reason).toMatch(/^outside its window until 18:00/);
    grid.write('task.ts', 'export default (n) => n;');
    const id = await grid.submit(['task.ts', '--range', '1..3']);
    await expect.poll(async () => (await grid.job(id)).reason).toContain('outside its window');

    await page.getByRole('button', { name: 'Redo' }).focus();
    const keys = [
      ['Tab', 1],
      ['Home', 1],
      ['ArrowUp', 6 - today],
      ['PageDown', 4],
      ['ArrowLeft', 2],
      ['Shift+ArrowRight', 7],
      ['Space', 1],
    ] as const;
    for (const [key, times] of keys) for (let done = 0; done < times; done++) await page.keyboard.press(key);
    await apply(page);
    expect((await policyOf(grid)).text).toContain('from = "11:00"\nto = "15:00"');
    await expect.poll(() => grid.job(id)).toMatchObject({ state: 'done', results: 3 });
  });

  test('previews a draft from idle history, and says when there is too little', async () => {
    const nights = '[[default.window]]\nfrom = "18:00"\nto = "07:00"\n';
    const grid = await startGrid({ policy: testPolicy({}, nights) });
    const agent = await ScriptedAgent.start(grid, 'desk');
    const page = await open(grid, 'windows');
    const whatIf = page.getByRole('region', { name: 'What if' });
    await drag(page, [5, 7], [6, 17.5]);
    await textOf(whatIf).toMatch(/too little history[^]*0 of 168 h/);

    agent.send({ type: 'spells', counts: officeWeek() });
    const known = async () => (await grid.api.call('previewPolicy', { body: { text: '[default]' } }))[0]!.hoursKnown;
    await expect.poll(known).toBe(168);
    await page.reload();
    // Two days of eleven hours, on four cores.
    await textOf(whatIf).toContain('This gains about 88 core-hours in the next 7 days');
    expect(await cell(page, 5, 12).getAttribute('title')).toBe('Sat 12:00, open, 100% idle');
    expect(await cell(page, 1, 15).getAttribute('title')).toBe('Tue 15:00, closed, 0% idle');
    await press(page, 'Any time');
    // Five mornings and five lunches.
    await textOf(whatIf).toMatch('a working PC about 10 times, against 0 now');
    await press(page, 'Discard');
    await press(page, 'Discard it');
    expect((await policyOf(grid)).version).toBe(1);

    await page.getByRole('link', { name: 'Overview' }).click();
    await textOf(page.getByRole('region', { name: 'What to look at' })).toContain('The default pool could do more');
  });

  test("shows the text's errors, keeps a refused edit, merges it with another admin's, and rolls back", async () => {
    const first = `${testPolicy()}\n[pool.a]\n\n[pool.b]\ncores = "50%"\n`;
    const grid = await startGrid({ policy: first });
    const page = await open(grid, 'policy', { provokes: /status of 40[09]/ });
    const editor = page.getByLabel('The policy, in TOML');
    await editor.fill(first.replace('"0s"', '"soon"'));
    await textOf(page.getByRole('alert')).toMatch(/^Line 2 of the policy/);
    await textOf(page.locator('.faulty')).toBe('2');

    // The other admin gets in just as this one's request is on its way.
    const [mine, theirs] = [first.replace('"0s"', '"9m"'), first.replace('50%', '25%')];
    await page.route(
      ({ pathname }) => pathname === '/api/policy',
      async (route) => {
        if (route.request().method() === 'PUT' && (await policyOf(grid)).version === 1) await grid.applyPolicy(theirs);
        await route.continue();
      },
    );
    await editor.fill(mine);
    await press(page, 'Apply');
    await textOf(page.getByRole('main')).toMatch(/admin applied version 2[^]*\+cores = "25%"/);
    expect(await policyOf(grid)).toMatchObject({ version: 2, text: theirs });
    await page.unrouteAll({ behavior: 'wait' });
    await page.reload();
    expect(await editor.inputValue()).toBe(mine);
    await press(page, 'Keep both changes');
    await apply(page);
    expect(await policyOf(grid)).toMatchObject({ version: 3, text: theirs.replace('"0s"', '"9m"') });

    await press(page.getByRole('row', { name: 'Version 1' }), 'Compare');
    await press(page, 'Roll back');
    await expect.poll(() => editor.inputValue()).toBe(first);
    expect(await policyOf(grid)).toMatchObject({ version: 4, text: first });
  });
});
