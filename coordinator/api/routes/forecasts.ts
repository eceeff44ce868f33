import {
  hoursKnown,
  idleByHour,
  parsePolicy,
  replay,
  rulesFor,
  withWindows,
  type IdleHistory,
  type Policy,
  type Rules,
} from '@idlegrid/policy';
import { hoursPerWeek, Refusal } from '@idlegrid/protocol';
import { firstPoolOf } from '../../views/index.ts';
import type { Agent, Grid } from '../../writer/index.ts';
import type { Handlers } from '../handlers.ts';

const replaysAtOnce = 4;
let replaying = 0;

export const forecastHandlers = {
  describePolicy({ writer: { grid }, body }) {
    const policy = parsePolicy(body.text);
    return forEachPool(grid, policy, (pool, _desks, history) => {
      const { windows, timezone = null } = rulesFor(policy, [pool]);
      return {
        timezone,
        windows,
        inherited: pool !== '' && windows === policy.default.windows,
        idle: idleByHour(history),
      };
    });
  },

  editWindows: ({ body: { text, pool, windows } }) => ({
    text: withWindows(text, pool ?? undefined, windows ?? undefined),
  }),

  previewPolicy({ writer: { grid }, body }) {
    const proposed = parsePolicy(body.text);
    return forEachPool(grid, proposed, (pool, desks, history) => {
      const cores = desks.reduce((sum, { machine }) => sum + (machine?.cores ?? 0), 0);
      const week = (rules: Rules): { coreHours: number; returnsToWork: number } => {
        const { busy, returnsToWork } = replay(history, rules);
        return {
          coreHours: cores * busy.reduce((sum, share) => sum + share),
          returnsToWork: desks.length * returnsToWork,
        };
      };
      const known = hoursKnown(history);
      if (known < hoursPerWeek) return { hoursKnown: known, forecast: null };
      return {
        hoursKnown: known,
        forecast: {
          current: week(rulesFor(grid.fleet.policy.parsed, [pool])),
          proposed: week(rulesFor(proposed, [pool])),
        },
      };
    });
  },
} satisfies Partial<Handlers>;

/** Every pool that has a table or is some agent's first. Servers are left out of a pool's PCs: they have no desk. */
async function forEachPool<T>(
  grid: Grid,
  policy: Policy,
  describe: (pool: string, desks: Agent[], history: IdleHistory) => T,
): Promise<(T & { pool: string | null; agents: number })[]> {
  const members = Map.groupBy(
    grid.fleet.agents.values().filter(({ standing }) => standing !== 'unapproved'),
    firstPoolOf,
  );
  if (replaying >= replaysAtOnce)
    throw new Refusal(429, 'The coordinator is busy with other previews. Try again in a moment.');
  replaying++;
  using turn = new DisposableStack();
  turn.defer(() => replaying--);
  const described = [];
  for (const pool of [...new Set(['', ...policy.pools.keys(), ...members.keys()])].sort()) {
    const agents = members.get(pool) ?? [];
    const desks = agents.filter(({ machine }) => !machine?.dedicated);
    described.push({
      pool: pool || null,
      agents: agents.length,
      ...describe(pool, desks, grid.fleet.idleHistories.of(pool)),
    });
    await new Promise(setImmediate); // A replay takes some milliseconds, and there may be hundreds of pools.
  }
  return described;
}
