import { Id, limits, lineOffsets, Refusal, unpack } from '@idlegrid/protocol';
import { filesIn } from '../../files/record-lines.ts';
import { findSeq } from '../../store/finding.ts';
import { takesFiles } from '../../store/jobs.ts';
import { detailJob, listJobs, type Reader } from '../../views/index.ts';
import { controlJob, deleteJob, describeAmendment, requireJob, type Grid } from '../../writer/index.ts';
import { tokenOf, type Identity } from '../access.ts';
import type { Handlers } from '../handlers.ts';
import { orderOnce } from '../orders.ts';
import { claimToolkits } from './toolkits.ts';

export const jobHandlers = {
  async submit({ writer, files, caller, body }) {
    await claimToolkits({ writer, files }, body.tasks);
    return {
      ids: await writer.applyInSteps(({ jobs }) => jobs.submissions.submit(body, tokenOf(caller)), {
        joinsBatch: true,
      }),
    };
  },

  reportInput: ({ writer, caller, params: { id }, body }) =>
    writer.apply((grid) => grid.jobs.inputs.onReport(requireUploader(grid, caller, id), body)),

  async putBlock({ writer, files: folder, caller, params: { id, number }, body: data }) {
    const lines = unpack(data);
    const offsets = lineOffsets(lines, limits.blockRecords);
    if (lines.length === 0 || offsets.at(-1) !== lines.length) {
      throw new Refusal(400, `A block must hold from 1 to ${limits.blockRecords} whole lines.`);
    }
    const job = writer.grid.jobs.unfinished.get(requireUploader(writer.grid, caller, id));
    const isNew = job?.kind === 'map' && number >= job.input.blocks;
    const files = isNew && takesFiles(job) ? filesIn(lines) : undefined;
    using _held = files && (await folder.holdAll(files));
    const block = { count: offsets.length - 1, data, files };
    return await writer.apply((grid) => grid.jobs.inputs.onBlock(requireUploader(grid, caller, id), number, block));
  },

  async listJobs({ writer: { grid }, caller, params: { limit = 100, before, ...filter } }) {
    const beforeSeq = before === undefined ? undefined : await seqOfMark(grid, before);
    return listJobs(grid, readerOf(caller), { ...filter, limit, beforeSeq });
  },

  async getJob({ writer: { grid }, caller, params }) {
    return detailJob(grid, readerOf(caller), await requireJob(grid, params.id));
  },

  async controlJob({ params: { id, order }, body, ...call }) {
    let detail = 'priority' in body ? `${id} to ${body.priority}` : id;
    if (body.action === 'retry' && (body.task || body.options)) detail += `: ${describeAmendment(body)}`;
    if (body.action === 'retry' && body.task) await claimToolkits(call, [body.task]);
    await orderOnce(call, { id: order, action: `${body.action} job`, detail }, (grid, done) =>
      controlJob(grid, id, body, tokenOf(call.caller).name, done),
    );
  },

  async deleteJob({ chores, params, ...call }) {
    await orderOnce(call, { id: params.order, action: 'delete job', detail: params.id }, (grid, done) =>
      deleteJob(grid, params.id, done),
    );
    await chores.runAWhile();
  },
} satisfies Partial<Handlers>;

/** A feeder uploads to its own map alone, and nobody else to a map that the coordinator feeds. */
function requireUploader(grid: Grid, caller: Identity, id: string): string {
  const job = grid.jobs.unfinished.get(id);
  const source = job?.kind === 'map' ? job.input.source.from : 'upload';
  if (caller.role === 'feeder' ? caller.job === id : source === 'upload') return id;
  throw new Refusal(403, `The input of job ${id} is not yours to upload.`);
}

async function seqOfMark({ batch }: Grid, mark: string): Promise<number> {
  const seq = Id.safeParse(mark).success ? await findSeq(batch.db, mark) : Number(mark);
  if (seq !== undefined) return seq;
  throw new Refusal(404, `There is no job ${mark}. "idlegrid jobs" lists them.`);
}

function readerOf({ role }: Identity): Reader {
  return { seesData: role !== 'view' };
}
