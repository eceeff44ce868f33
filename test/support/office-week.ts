import { lengthClassOf } from '@idlegrid/policy/spells';
import type { SpellCounts } from '@idlegrid/protocol';
import { expect } from 'vitest';
import type { TestGrid } from './grid.ts';
import { ScriptedAgent } from './scripted-agent.ts';

/** A PC's week: idle from 17:00 to 09:00, over the weekend, and for lunch from 12:00 to 13:00. */
export function officeWeek(cores = 4): SpellCounts {
  const spell = (hour: number, hours: number) => ({
    hour,
    lengthClass: lengthClassOf(hours * 60),
    spells: 1,
    returns: 1,
    minutes: hours * 60,
    startMinutes: 0,
  });
  const cells = [0, 1, 2, 3, 4].flatMap((day) => [spell(day * 24 + 12, 1), spell(day * 24 + 17, day === 4 ? 64 : 16)]);
  return { firstHour: 0, hours: 168, cores, cells };
}

/** A scripted PC in UTC. Where it `reports`, it sends that week at once. */
export async function addDesk(
  grid: TestGrid,
  name: string,
  { cores = 4, pools = [] as string[], reports = true } = {},
) {
  const agent = await ScriptedAgent.enrol(grid, name, pools);
  const machine = { release: 'test', os: 'linux', arch: 'x64', cores, memoryBytes: 2 ** 33, timezone: 'UTC' };
  await agent.connect({ hello: { machine } });
  const report = async (counts: SpellCounts) => {
    // Messages are taken in order, so the week has been counted once this reason shows.
    const capacity = { slots: 0, memoryBytes: 0, reason: 'in use', sandbox: 'full' } as const;
    agent.send({ type: 'spells', counts }, { type: 'capacity', capacity });
    await expect.poll(() => grid.agent(name)).toMatchObject({ reason: 'in use' });
  };
  if (reports) await report(officeWeek(cores));
  return { report };
}
