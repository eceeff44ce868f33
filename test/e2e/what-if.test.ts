// The what-if of a real coordinator, whose PCs report a week in which their people keep to the minute.
import { expect, test } from 'vitest';
import { startGrid, testPolicy, type TestGrid } from '../support/grid.ts';
import { officeWeek } from '../support/office-week.ts';
import { ScriptedAgent } from '../support/scripted-agent.ts';

const nights = (to: string, more = '') =>
  `[default]\nidle_after = "0s"\n${more}\n[[default.window]]\nfrom = "18:00"\nto = "${to}"\n`;
const dateIn = (days: number) => new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10);

async function addPc(grid: TestGrid, name: string, cores: number, pools: string[] = []) {
  const agent = await ScriptedAgent.enrol(grid, name, pools);
  const machine = { release: 'test', os: 'linux', arch: 'x64', cores, memoryBytes: 2 ** 33, timezone: 'UTC' };
  await agent.connect({ hello: { machine } });
  agent.send({ type: 'spells', counts: officeWeek(cores) });
  // Messages are taken in order, so the week has been counted once this one shows.
  agent.send({ type: 'capacity', capacity: { slots: 0, memoryBytes: 0, reason: 'in use', sandbox: 'full' } });
  await expect.poll(() => grid.agent(name)).toMatchObject({ reason: 'in use' });
}

test('the what-if counts cores, returns, zones and dates', async () => {
  const grid = await startGrid({ policy: nights('08:30') });
  await Promise.all([addPc(grid, 'small', 4), addPc(grid, 'large', 12)]);
  const forecast = async (text: string) => (await grid.api.call('previewPolicy', { body: { text } }))[0]!.forecast!;
  const proposed = async (text: string) => (await forecast(text)).proposed;
  const about = (value: number) => expect.closeTo(value, 1);

  const coreHours = 7 * 14.5 * 16;
  expect.soft((await forecast(testPolicy())).current).toEqual({ coreHours: about(coreHours), returnsToWork: 0 });
  expect.soft(await proposed(nights('08:30', 'cores = 8'))).toMatchObject({ coreHours: about(0.75 * coreHours) });
  expect.soft(await proposed(nights('09:30'))).toMatchObject({ returnsToWork: about(10) });
  // Its nights are from 13:00 to 03:30 at these desks.
  expect.soft(await proposed(nights('08:30', 'timezone = "Asia/Karachi"'))).toMatchObject({
    coreHours: about(coreHours - 5 * 4 * 16),
  });
  expect.soft(await proposed(nights('08:30', `blackout = ["${dateIn(3)}"]`))).toMatchObject({
    coreHours: about(coreHours - 14.5 * 16),
  });
});
