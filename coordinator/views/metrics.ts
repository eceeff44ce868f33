import { doneOf } from '../store/jobs.ts';
import type { Grid } from '../writer/index.ts';
import { summariseFleet } from './agents.ts';
import type { DiskSums } from './disk.ts';
import type { Reader } from './reader.ts';

/** Prometheus's text format. No label holds a user's text, so nothing needs escaping. */
export function formatMetrics(grid: Grid, reader: Reader, disk: DiskSums | undefined): string {
  const fleet = summariseFleet(grid, reader);
  const roots = [...grid.jobs.unfinished.values()].filter((job) => !job.up && reader.sees(job));
  const gauge = (name: string, help: string, values: number | Record<string, number>, label = 'state'): string => {
    const samples =
      typeof values === 'number'
        ? [` ${values}`]
        : Object.entries(values).map(([each, value]) => `{${label}="${each}"} ${value}`);
    return `# HELP idlegrid_${name} ${help}\n# TYPE idlegrid_${name} gauge\n${samples.map((sample) => `idlegrid_${name}${sample}\n`).join('')}`;
  };
  return [
    gauge('agents', 'Agents by state.', fleet.agents),
    gauge('agents_unapproved', 'Agents that wait for approval.', fleet.unapproved),
    gauge(
      'agents_benched',
      'Agents that are benched.',
      [...grid.fleet.agents.values()].filter(({ bench }) => bench).length,
    ),
    gauge('slots', 'Slots on the agents that may work.', fleet.slots),
    gauge('cores_at_work', 'Slots that have work.', fleet.coresAtWork),
    gauge('records_per_second', 'Outcomes stored each second, lately.', fleet.recordsPerSecond),
    gauge('jobs_unfinished', 'Unfinished jobs, the parts of workflows included.', fleet.unfinishedJobs),
    gauge(
      'records_remaining',
      'Records of unfinished jobs that have no outcome.',
      roots.reduce((sum, job) => sum + job.total - doneOf(job), 0),
    ),
    gauge('leases', 'Chunks that are leased to agents.', grid.work.leases.live.size),
    gauge('leases_held', 'Those of them that are frozen in memory.', grid.work.leases.held.size),
    gauge('paused', '1 while the whole grid is paused.', Number(fleet.paused)),
    gauge(
      'disk_low',
      '1 while new jobs are refused for lack of disk space.',
      Number(grid.batch.surroundings.diskShortage() !== undefined),
    ),
    ...(disk
      ? [
          gauge('stored_bytes', 'What is stored, by kind.', disk.kinds, 'kind'),
          gauge('jobs_stored', 'Stored jobs that are not part of another.', disk.jobs),
          gauge(
            'largest_job_bytes',
            'The records, results, logs and files of the job that has the most.',
            disk.largest[0]?.bytes ?? 0,
          ),
        ]
      : []),
    gauge('resident_memory_bytes', "The coordinator's resident memory.", process.memoryUsage.rss()),
  ].join('');
}
