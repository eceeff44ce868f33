import { formatSize } from '@idlegrid/basics';
import { limits } from '@idlegrid/protocol';
import type { LogRow } from '../store/tables.ts';
import type { Grid } from './grid.ts';
import { rootOf, type Agent, type Job } from './model.ts';

/** Each entry counts for at least this much, which bounds the rows as well as the bytes. */
const leastEntryBytes = 100;

/** A workflow has one log, and keeps the start of it. */
export function appendLog(grid: Grid, job: Job, agent: Agent, text: string, source: LogRow['source'] = 'grid'): void {
  const root = rootOf(job);
  const offset = root.logBytes;
  if (offset >= limits.logBytesPerJob) return;
  root.logBytes += Math.max(leastEntryBytes, Buffer.byteLength(text));
  const ending =
    root.logBytes < limits.logBytesPerJob
      ? ''
      : `\n(The log is full at ${formatSize(limits.logBytesPerJob)}. Later output is dropped.)\n`;
  grid.batch.changes.logs.push({
    root: root.seq,
    offset,
    job: job.seq,
    at: grid.now,
    agent: agent.name,
    source,
    text: JSON.stringify(text + ending),
  });
  grid.batch.changes.jobs.add(root);
}
