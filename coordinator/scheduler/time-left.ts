// How long a job still needs. Tonight's speed says little of a job that will not be done before the office opens.
import { hourOfWeek, periodAt, slotsOf } from '@idlegrid/policy';
import { doneOf } from '../store/jobs.ts';
import type { Grid } from './grid.ts';
import { firstPoolOf, usualWeek } from './idle-history.ts';
import type { Agent, Job, Lease } from './model.ts';
import { formKey, holdOn, isInPoolOf } from './standing.ts';

const stepMs = 900_000;
const horizonMs = 28 * 86_400_000;

/** Null where it cannot be told. It assumes that other jobs leave it the PCs. */
export function timeLeftMs(grid: Grid, job: Job, leases: Lease[], recordsPerSecond: number): number | null {
  if (job.openInputs > 0 || job.paused || job.kind === 'call') return null;
  const records = job.total - doneOf(job);
  const atThisRateMs = (1000 * records) / recordsPerSecond;
  if (atThisRateMs <= stepMs) return Math.round(atThisRateMs);

  const members = [...grid.agents.values()].filter(
    (agent) => agent.machine && !holdOn(grid, agent) && isInPoolOf(agent, job),
  );
  const coresNow = [...Map.groupBy(leases, ({ agent }) => agent)].reduce(
    (sum, [agent, held]) =>
      sum +
      Math.min(
        1,
        held.reduce((weight, lease) => weight + lease.weight, 0),
      ) *
        (agent.connection?.capacity?.slots ?? 0),
    0,
  );
  const paces = members.flatMap(({ forms }) => forms.get(formKey(job))?.msPerRecord ?? []);
  const running = coresNow > 0 && Number.isFinite(atThisRateMs);
  if (!running && paces.length === 0) return null;

  let coreMs = running ? atThisRateMs * coresNow : (records * paces.reduce((sum, pace) => sum + pace)) / paces.length;
  const kinds = [...Map.groupBy(members, kindOf).values()];
  for (let ms = 0; ms < horizonMs; ms += stepMs) {
    const cores =
      ms === 0
        ? coresNow
        : kinds.reduce((sum, alike) => sum + alike.length * expectedCores(grid, alike[0]!, grid.now + ms), 0);
    if (cores > 0 && coreMs <= cores * stepMs) return Math.round(ms + coreMs / cores);
    coreMs -= cores * stepMs;
  }
  return null;
}

function kindOf(agent: Agent): string {
  const { cores, timezone, dedicated } = agent.machine!;
  return [firstPoolOf(agent), cores, timezone, dedicated, agent.connection === undefined].join(' ');
}

/** With no history, a PC that is on is taken to be idle whenever its window is open. */
function expectedCores(grid: Grid, agent: Agent, at: number): number {
  const { rules, connection } = agent;
  const { cores, timezone = 'UTC', dedicated } = agent.machine!;
  if (dedicated) return connection?.capacity?.slots ?? 0;
  const { opening } = periodAt(rules, { timezone }, at);
  if (typeof opening !== 'object') return 0;
  const busy = usualWeek(grid, firstPoolOf(agent), rules)?.busy[hourOfWeek(rules.timezone ?? timezone, at) ?? -1];
  if (busy !== undefined) return busy * cores;
  return connection ? slotsOf(opening.cores ?? rules.cores, cores) : 0;
}
