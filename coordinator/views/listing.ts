// The list of roots, or of one job's parts, newest first.
import type { JobSummary } from '@idlegrid/protocol';
import { findRoots, type FoundRoot, type RootFilter } from '../store/finding.ts';
import { findJobsBySeq, type StoredJob } from '../store/jobs.ts';
import type { Grid } from '../writer/index.ts';
import { stateOf, summarise } from './jobs.ts';
import type { Reader } from './reader.ts';

export async function listJobs(
  grid: Grid,
  reader: Reader,
  {
    limit,
    beforeSeq,
    inside,
    ...filter
  }: Omit<RootFilter, 'team'> & { limit: number; beforeSeq?: number; inside?: StoredJob },
): Promise<JobSummary[]> {
  const isListed = ({ seq, id }: FoundRoot): boolean => {
    if (grid.jobs.drafts.has(seq)) return false;
    if (filter.state !== 'running' && filter.state !== 'waiting') return true;
    const live = grid.jobs.unfinished.get(id);
    return live !== undefined && stateOf(grid, live, live) === filter.state;
  };
  const listed: JobSummary[] = [];
  for await (const page of findRoots(grid.batch.db, { ...filter, team: reader.team, parent: inside?.seq }, beforeSeq)) {
    // A job may have moved on, or gone, since it was found. The list is cut short only where there are no more.
    for (const seqs = page.filter(isListed).map(({ seq }) => seq); seqs.length > 0;) {
      const jobs = await summariseRoots(grid, reader, seqs.splice(0, limit - listed.length), inside?.id);
      listed.push(...jobs.filter(({ state }) => state === (filter.state ?? state)));
      if (listed.length === limit) return listed;
    }
  }
  return listed;
}

/** In the order given, without those that are gone. */
export async function summariseRoots(
  grid: Grid,
  reader: Reader,
  seqs: number[],
  parent: string | null = null,
): Promise<JobSummary[]> {
  const bySeq = new Map((await findJobsBySeq(grid.batch.db, seqs)).map((job) => [job.seq, job]));
  return seqs
    .flatMap((seq) => bySeq.get(seq) ?? [])
    .filter(reader.sees)
    .map((job) => summarise(grid, reader, job, parent));
}
