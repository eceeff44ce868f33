// The what-if for a large fleet, whose idle histories have a sum in every place.
import { IdleHistory } from '@idlegrid/policy';
import type Sqlite from 'better-sqlite3';
import type { Stage } from '../speed/stage.ts';
import { idOf, insert, times } from './rows.ts';

function denseHistory(): string {
  const empty = JSON.parse(JSON.stringify(new IdleHistory())) as Record<string, number[]>;
  const fill = (table: string) => () =>
    table === 'pcs' || table === 'cores' ? 32 : Math.round(1e4 * Math.random()) / 1e4;
  return JSON.stringify(
    Object.fromEntries(Object.entries(empty).map(([table, sums]) => [table, sums.map(fill(table))])),
  );
}

/** Every pool follows as many windows and dates as a policy may have. */
function longestPolicy(): string {
  const time = (minute: number) => new Date(minute * 60_000).toISOString().slice(11, 16);
  const dates = (first: number) =>
    [...times(1000, (day) => new Date(Date.now() + (first + 5 * day) * 86_400_000).toISOString().slice(0, 10))].join();
  const windows = times(100, (place) => `{ from = "${time(14 * place)}", to = "${time(14 * place + 9)}" }`);
  return `[default]\nholidays = [${dates(0)}]\nblackout = [${dates(1)}]\nwindow = [${[...windows].join()}]`;
}

export function whatIfLoad(pcs: number, pools: number) {
  const text = '[default]\ncores = 8\ntimezone = "Europe/London"\nwindow = [{ from = "18:00", to = "07:30" }]';
  const fleet = `${pcs} PCs in ${pools} pools`;
  return {
    fill(database: Sqlite.Database) {
      const history = denseHistory();
      const agents = times(pcs, (place) => {
        const cores = [4, 8, 12, 16][Math.floor(place / pools) % 4];
        const machine = {
          release: '1',
          os: 'Linux',
          arch: 'x64',
          cores,
          memoryBytes: 2 ** 34,
          timezone: 'Europe/Tirane',
        };
        const [id, stored] = [idOf(place), { machine: JSON.stringify(machine), pools: `["p${place % pools}"]` }];
        return {
          id,
          name: id,
          credentialHash: id,
          standing: 'active',
          interfaces: '[]',
          lastSeenAt: Date.now(),
          ...stored,
        };
      });
      insert(database, 'agents', agents);
      insert(
        database,
        'idleHistories',
        times(pools, (place) => ({ pool: `p${place}`, timezone: 'Europe/Tirane', history })),
      );
    },
    acts: {
      [`the what-if for ${fleet}`]: ({ stage }: { stage: Stage }) =>
        stage.api.call('previewPolicy', { body: { text } }),
      'their heat maps': ({ stage }: { stage: Stage }) => stage.api.call('describePolicy', { body: { text } }),
      'proposing windows for them all': ({ stage }: { stage: Stage }) =>
        stage.api.call('proposeWindows', { body: { pool: null } }),
      'the what-if with 100 windows and 2,000 dates': ({ stage }: { stage: Stage }) =>
        stage.api.call('previewPolicy', { body: { text: longestPolicy() } }),
    },
  };
}
