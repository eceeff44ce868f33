import { withAncestors, type CallJob } from './job.ts';
import type { JobTable } from './table.ts';

/** Sets what a running call says of its own progress. The jobs around it count that as a part of one record. */
export function setProgress(table: JobTable, call: CallJob, progress: CallJob['progress']): void {
  const change = (progress ? progress.done / progress.total : 0) - call.partlyDone;
  table.note(call, { progress });
  for (const each of withAncestors(call)) {
    if (each.endedAt === null) table.note(each, { partlyDone: Math.max(0, each.partlyDone + change) });
  }
}
