// Cuts the next chunk of a job for one agent.
import type { Grid } from './grid.ts';
import { bytesPerRecord } from './leases.ts';
import type { Agent, Chunk, Job } from './model.ts';
import { backlogOf } from './queueing.ts';
import { firstWhere, only } from './ranges.ts';
import { formOf, mayCheck, mayRetry } from './standing.ts';
import { transferBytesPerSecond } from './transfer.ts';

const firstChunkRecords = 4;
const growth = 8;
/** A program loses its whole chunk to a yield, so its chunks are shorter. */
const targetMs = { module: 30_000, program: 5000 };
/** Shorter chunks would end a job no sooner. */
const shortestMs = 50;
/** A PC that fails all that it touches gets only a few records at a time, and none while many wait for a retry. */
const failuresInRowAllowed = 16;
const retriesAllowedToWait = 200;

/** Changes nothing: the chunk is taken only if it is leased. */
export function nextChunk(grid: Grid, agent: Agent, job: Job): Chunk | undefined {
  if (!job.backlog && job.kind === 'call') return { job, range: only(0), careful: false };
  const { singles, suspects, histories, fresh } = backlogOf(job);

  for (const index of singles.values().take(32)) {
    const history = histories.get(index)!;
    if (mayRetry(grid, agent, job, history)) return { job, range: only(index), careful: history.crashed };
  }
  const check = job.checks?.values().find((each) => mayCheck(grid, agent, job, each));
  if (check) return { job, range: check, careful: false, check };
  const suspect = suspects[0];
  if (suspect) return { job, range: suspect, careful: true };

  const { lowest } = fresh;
  if (!lowest || (singles.size >= retriesAllowedToWait && formOf(agent, job).failuresInRow >= failuresInRowAllowed))
    return undefined;
  if (job.kind !== 'map') return { job, range: lowest, careful: false };
  const blockEnd = job.blockEnds![firstWhere(job.blockEnds!, (end) => end > lowest.first)]!;
  const end = Math.min(lowest.end, blockEnd, lowest.first + chunkRecords(grid, agent, job));
  return { job, range: { first: lowest.first, end }, careful: false };
}

function chunkRecords(grid: Grid, agent: Agent, job: Job): number {
  const { msPerRecord, largestChunk, failuresInRow } = formOf(agent, job);
  const { concurrency } = job.options;
  const share = Math.max(concurrency, backlogOf(job).fresh.size / (2 * Math.max(1, grid.slots)));
  if (msPerRecord === undefined || failuresInRow >= failuresInRowAllowed) {
    return Math.ceil(Math.min(firstChunkRecords * concurrency, share));
  }
  return Math.ceil(
    Math.min(
      Math.max(firstChunkRecords, largestChunk * growth),
      Math.max(concurrency, targetMs[job.definition!.kind] / msPerRecord),
      Math.max(share, shortestMs / msPerRecord),
      transferBytesPerSecond(grid, agent) / bytesPerRecord(job),
    ),
  );
}
