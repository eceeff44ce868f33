// The list of roots, newest first.
import type { JobSummary } from '@idlegrid/protocol';
import { findRoots, type FoundRoot, type RootFilter } from '../store/finding.ts';
import { findJobsBySeq } from '../store/jobs.ts';
import type { Grid } from '../writer/index.ts';
import { runs, summarise } from './jobs.ts';
import type { Reader } from './reader.ts';

export async function listJobs(
  grid: Grid,
  reader: Reader,
  { limit, beforeSeq, ...filter }: Omit<RootFilter, 'team'> & { limit: number; beforeSeq?: number },
): Promise<JobSummary[]> {
  const isListed = ({ seq, id }: FoundRoot): boolean => {
    if (grid.jobs.drafts.has(seq)) return false;
    if (filter.state !== 'running' && filter.state !== 'waiting') return true;
    const live = grid.jobs.unfinished.get(id);
    return live !== undefined && runs(grid, live) === (filter.state === 'running');
  };
  const listed: JobSummary[] = [];
  for await (const page of findRoots(grid.batch.db, { ...filter, team: reader.team }, beforeSeq)) {
    // A job may have moved on, or gone, since it was found. The list is cut short only where there are no more.
    for (const seqs = page.filter(isListed).map(({ seq }) => seq); seqs.length > 0;) {
      const jobs = await summariseRoots(grid, reader, seqs.splice(0, limit - listed.length));
      listed.push(...jobs.filter(({ state }) => state === (filter.state ?? state)));
      if (listed.length === limit) return listed;
    }
  }
  return listed;
}

/** In the order given, without those that are gone. */
export async function summariseRoots(grid: Grid, reader: Reader, seqs: number[]): Promise<JobSummary[]> {
  const bySeq = new Map((await findJobsBySeq(grid.batch.db, seqs)).map((job) => [job.seq, job]));
  return seqs
    .flatMap((seq) => bySeq.get(seq) ?? [])
    .filter(reader.sees)
    .map((job) => summarise(grid, reader, job, null));
}
