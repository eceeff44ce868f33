import { limits, lineOffsets, Refusal, unpack, type JobSummary } from '@idlegrid/protocol';
import { onDelete, onJobControl, requireJob } from '../../scheduler/controls.ts';
import type { Grid } from '../../scheduler/grid.ts';
import { onBlock, onInputReport } from '../../scheduler/input.ts';
import { onSubmit } from '../../scheduler/submitting.ts';
import { detailJob, summariseJobs } from '../../scheduler/summaries.ts';
import { findJobBySeq, listRoots } from '../../store/jobs.ts';
import { tokenOf, type Identity } from '../access.ts';
import { order, type Handlers } from '../handlers.ts';

export const jobHandlers = {
  submit: async ({ scheduler, caller, body }) => ({
    ids: await scheduler.apply((grid) => onSubmit(grid, body, tokenOf(caller))),
  }),

  reportInput: ({ scheduler, caller, params: { id }, body }) =>
    scheduler.apply((grid) => onInputReport(grid, requireUploader(grid, caller, id), body)),

  putBlock({ scheduler, caller, params: { id, number }, body: data }) {
    const lines = unpack(data);
    const offsets = lineOffsets(lines, limits.blockRecords);
    if (lines.length === 0 || offsets.at(-1) !== lines.length) {
      throw new Refusal(400, `A block must hold from 1 to ${limits.blockRecords} whole lines.`);
    }
    const block = { count: offsets.length - 1, data };
    return scheduler.apply((grid) => onBlock(grid, requireUploader(grid, caller, id), number, block));
  },

  async listJobs({ scheduler: { grid }, caller, params: { limit = 100, before } }) {
    const beforeSeq = before === undefined ? Number.MAX_SAFE_INTEGER : (await requireJob(grid, before)).seq;
    return summariseJobs(grid, await listRoots(grid.db, beforeSeq, limit)).map((job) => seenBy(caller, job));
  },

  async getJob({ scheduler: { grid }, caller, params }) {
    const job = await requireJob(grid, params.id);
    const detail = await detailJob(grid, job, await findJobBySeq(grid.db, job.parent ?? 0));
    const descendants = detail.descendants.map((each) => seenBy(caller, each));
    return { ...seenBy(caller, detail), descendants, layout: caller.role === 'view' ? null : detail.layout };
  },

  controlJob: ({ params: { id }, body, ...call }) =>
    order(call, `${body.action} job`, 'priority' in body ? `${id} to ${body.priority}` : id, (grid) =>
      onJobControl(grid, id, body),
    ),

  async deleteJob({ chores, params, ...call }) {
    await order(call, 'delete job', params.id, (grid) => onDelete(grid, params.id));
    // A small job's space is back by the time of the reply. A huge one's purge goes on after it.
    await Promise.race([chores.run(), new Promise<void>((resolve) => setTimeout(resolve, 5000).unref())]);
  },
} satisfies Partial<Handlers>;

/** A feeder uploads to its own map alone, and nobody else to a map that the coordinator feeds. */
function requireUploader(grid: Grid, caller: Identity, id: string): string {
  const source = grid.jobs.get(id)?.input?.source.from ?? 'upload';
  if (caller.role === 'feeder' ? caller.job === id : source === 'upload') return id;
  throw new Refusal(403, `The input of job ${id} is not yours to upload.`);
}

/** An error's text may quote a record. */
function seenBy<Summary extends JobSummary>(caller: Identity, job: Summary): Summary {
  return caller.role === 'view' ? { ...job, error: undefined } : job;
}
