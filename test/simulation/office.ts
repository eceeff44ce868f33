// A coordinator, its PCs, and the people at them.
import { defaultTeam, storedName } from '@idlegrid/protocol';
import { sealBlob } from '../../coordinator/store/blobs.ts';
import { openSqlite } from '../../coordinator/store/sqlite.ts';
import { ensureTeam } from '../../coordinator/store/teams.ts';
import { approveAll, controlAgent, type Grid } from '../../coordinator/writer/index.ts';
import { Pc, type Build } from './pc.ts';
import { writePolicy, type Terms } from './policies.ts';
import { Server, token } from './server.ts';
import { code } from './tasks.ts';
import type { World } from './world.ts';

/** The first two PCs are in it. */
export const pool = 'lab';

/** Beside the admin's. */
export const teams = ['first', 'second', 'third'] as const;

export interface Office extends AsyncDisposable {
  server: Server;
  pcs: Pc[];
}

export async function openOffice(world: World, builds: Build[], terms: Terms, commitMs: number): Promise<Office> {
  const store = await openSqlite(':memory:');
  for (const team of teams) await ensureTeam(store.db, team, world.epochMs);
  for (const team of [defaultTeam, ...teams])
    await sealBlob(store, storedName(team, code.hash), code.bytes, world.epochMs);
  const server = new Server(world, store, commitMs);
  const pcs = builds.map((build, place) => new Pc(world, server, `pc${place + 1}`, build));
  server.onCrash = (silently) => pcs.forEach(({ line }) => (silently ? line?.silence() : line?.reset()));
  await server.start();
  await server.writer.apply((grid) => {
    grid.fleet.applyPolicy({ text: writePolicy(world, terms) }, token.name);
    for (const pc of pcs) pc.agentId = enrol(grid, pc.name);
    for (const { name } of pcs.slice(0, 2)) controlAgent(grid, name, { action: 'pools', pools: [pool] });
  });
  for (const pc of pcs) pc.start();
  return { server, pcs, [Symbol.asyncDispose]: () => store.close() };
}

/** Enrols and approves a PC, and gives its agent's id. */
export function enrol(grid: Grid, name: string): string {
  const { id } = grid.fleet.named(
    grid.fleet.membership.enrol(token, { name, credential: name }, { from: name, revokedBefore: null }),
  );
  approveAll(grid);
  return id;
}

export interface Calendar {
  /** How long one of its hours lasts. */
  hourMs: number;
  /** Hours from midnight before Monday. */
  fromHour: number;
  toHour: number;
}

/** Someone comes to work on weekdays, and leaves the desk for lunch and meetings. Some put the PC to sleep at night. */
export async function attend(world: World, pc: Pc, { hourMs, fromHour, toHour }: Calendar): Promise<void> {
  const { random, timeline } = world;
  const startedMs = timeline.nowMs;
  const msUntil = (hour: number) => startedMs + (Math.min(hour, toHour) - fromHour) * hourMs - timeline.nowMs;
  const around = (hour: number, spread: number) => hour + spread * (2 * random.next() - 1);
  const sleepsAtNight = random.chance(0.2);

  for (let midnight = 0; midnight < toHour; midnight += 24) {
    if (midnight % 168 >= 120 || random.chance(0.1)) continue;
    const meeting = (hour: number) => (random.chance(0.5) ? [around(hour, 0.3), around(hour + 0.9, 0.3)] : []);
    const lunch = [around(12.2, 0.3), around(13, 0.3)];
    const turns = [around(8.5, 1), ...meeting(10.2), ...lunch, ...meeting(14.5), around(17.5, 1)];
    for (const [place, hour] of turns.entries()) {
      await timeline.sleep(msUntil(midnight + hour));
      if (msUntil(toHour) <= 0) return pc.leave();
      if (place % 2 === 0) pc.arrive();
      else pc.leave();
    }
    if (sleepsAtNight && pc.isAwake) {
      world.note('sleep', pc.name);
      void pc.sleep(msUntil(midnight + 24 + 7.4), true);
    }
  }
}
