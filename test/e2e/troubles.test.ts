// One fault on many PCs, as an admin sees it.
import { expect, test } from 'vitest';
import { textOf, useBrowser } from '../support/browser.ts';
import { startGrid } from '../support/grid.ts';
import { describeNeeding } from '../support/needs.ts';
import { ScriptedAgent } from '../support/scripted-agent.ts';

const fault = 'its sandbox does not work: CreateProcessW failed with error 1260. Allow it in AppLocker.';

async function brokenOffice() {
  const grid = await startGrid();
  for (const name of ['a', 'b', 'c', 'd', 'e']) {
    const agent = await ScriptedAgent.enrol(grid, name);
    await agent.connect({ capacity: { slots: 0, sandbox: 'none', reason: fault, fault } });
  }
  await expect.poll(async () => (await grid.api.call('getFleet', {})).troubles[0]?.agents).toHaveLength(5);
  return grid;
}

test('"idlegrid agents" gives the cause once', async () => {
  const { stdout } = await (await brokenOffice()).run(['agents']);
  expect(stdout.split('\n').filter((line) => line.includes('1260'))).toEqual([`! a, b, c and 2 more: ${fault}`]);
  expect(stdout.match(/waiting.*its sandbox does not work$/gm)).toHaveLength(5);
});

describeNeeding(['chromium'], 'the dashboard', () => {
  const open = useBrowser();

  test('gives the cause once', async () => {
    const main = (await open(await brokenOffice(), 'fleet')).getByRole('main');
    await textOf(main).toContain('a, b, c and 2 more');
    expect((await main.innerText()).match(/1260/g)).toHaveLength(1);
  });
});
