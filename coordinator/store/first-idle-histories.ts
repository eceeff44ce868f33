// Format 1 kept one idle history for each pool: its spells, by their starting hour and their length.
import {
  IdleHistory,
  knownZone,
  leastCrowd,
  minutesAhead,
  parsePolicy,
  rulesFor,
  spellsOf,
  type Sightings,
} from '@idlegrid/policy';
import type { Machine } from '@idlegrid/protocol';
import { saveIdleHistory } from './idle-histories.ts';
import { fromJson } from './jobs.ts';
import { findLatestPolicy } from './policies.ts';
import type { Db } from './tables.ts';

interface FirstHistory {
  coverage: { pcs: number; cores: number }[];
  cells: Record<string, Cell>;
}

type Cell = Parameters<typeof spellsOf>[0];

/** Its hours were in the pool's zone, where the policy set one. Each zone of the pool's PCs gets it on its own clock. */
export async function convertIdleHistories(db: Db): Promise<void> {
  const first = db
    .withTables<{ firstIdleHistories: { pool: string; history: string } }>()
    .selectFrom('firstIdleHistories');
  const pools = await first.select('pool').execute();
  if (pools.length === 0) return;
  const policy = parsePolicy((await findLatestPolicy(db)).text);
  const desksByPool = await listDesks(db);

  for (const { pool } of pools) {
    const row = await first.select('history').where('pool', '=', pool).executeTakeFirstOrThrow();
    const { coverage, cells } = JSON.parse(row.history) as FirstHistory;
    const countedIn = rulesFor(policy, [pool]).timezone;
    const desks = desksByPool.get(pool) ?? [];
    for (const timezone of new Set(desks.length > 0 ? desks.map((desk) => desk.timezone) : [knownZone(countedIn)])) {
      const shift = minutesAhead(timezone, countedIn ?? timezone, Date.now());
      const shifted = <Part extends { startsAt: number }>(part: Part): Part => ({
        ...part,
        startsAt: part.startsAt + shift,
      });
      const hours = coverage.map((covered, hour) => shifted({ ...covered, startsAt: 60 * hour }));
      const spells = Object.values(cells).flatMap(spreadOut).map(shifted);
      const history = new IdleHistory();
      history.add({ hours, spells }, { isBlurred: desks.length < leastCrowd });
      await saveIdleHistory(db, { pool, timezone, history });
    }
  }
}

/** A cell knows only the mean start of its spells, so they are spread around that, within their hour. */
function spreadOut(cell: Cell): Sightings['spells'] {
  const { startsAt, pcs, cores, returns, ...lengths } = spellsOf(cell);
  const room = Math.min(startsAt % 60, 60 - (startsAt % 60));
  const shifts = cell.spells > 1 ? [-0.8 * room, 0, 0.8 * room] : [0];
  const part = { pcs: pcs / shifts.length, cores: cores / shifts.length, returns: returns / shifts.length };
  return shifts.map((shift) => ({ ...lengths, ...part, startsAt: startsAt + shift }));
}

async function listDesks(db: Db): Promise<Map<string, { timezone: string }[]>> {
  const rows = await db
    .selectFrom('agents')
    .select(['pools', 'machine'])
    .where('standing', '<>', 'unapproved')
    .execute();
  const desks = rows.flatMap((row) => {
    const machine = fromJson<Machine>(row.machine);
    const [pool = ''] = JSON.parse(row.pools) as string[];
    return machine && !machine.dedicated ? { pool, timezone: knownZone(machine.timezone) } : [];
  });
  return Map.groupBy(desks, ({ pool }) => pool);
}
