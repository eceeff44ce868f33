// A map's input arrives as numbered blocks, while its first records are already being worked on.
import { formatCount } from '@idlegrid/basics';
import { limits, pack, Refusal, timing, type Body } from '@idlegrid/protocol';
import { placeOf } from '../store/changes.ts';
import { findJobs } from '../store/jobs.ts';
import { deleteBlocks } from '../store/runs.ts';
import type { Grid } from './grid.ts';
import { count, fail, gridError } from './lifecycle.ts';
import type { Job } from './model.ts';
import { review } from './queueing.ts';

export interface Block {
  count: number;
  data: Buffer;
}

/** Gathers JSON values into blocks of record lines, numbered from 1. */
export class BlockBuilder {
  #lines: string[] = [];
  #length = 0;
  #records = 0;

  /** Gives back a block where the value did not fit in it. */
  add(value: string): Block | undefined {
    const full =
      this.#length + value.length > limits.blockTargetBytes / 3 || this.#lines.length === limits.blockRecords;
    const block = full ? this.flush() : undefined;
    this.#lines.push(`[${++this.#records},${value}]\n`);
    this.#length += value.length + 16;
    return block;
  }

  flush(): Block | undefined {
    const lines = this.#lines;
    [this.#lines, this.#length] = [[], 0];
    return lines.length === 0 ? undefined : { count: lines.length, data: pack(lines.join('')) };
  }
}

export function addList(grid: Grid, job: Job, values: string[]): void {
  const builder = new BlockBuilder();
  job.input!.layout = { format: 'json' };
  for (const block of [...values.map((value) => builder.add(value)), builder.flush()])
    if (block) addBlock(grid, job, block);
  closeInput(grid, job);
}

/** Nothing where the job has all its input already, which a resent request may find. */
async function findOpenMap(grid: Grid, id: string): Promise<Job | undefined> {
  const live = grid.jobs.get(id);
  const job = live ?? [...grid.batch.changes.jobs].find((each) => each.id === id) ?? (await findJobs(grid.db, [id]))[0];
  if (!job?.input) throw new Refusal(404, `There is no map ${id}.`);
  if (job.input.whole) return undefined;
  if (!live) throw new Refusal(409, `Job ${id} ${job.error ? `has failed: ${job.error.message}` : 'was cancelled.'}`);
  if (grid.uploads.has(live)) grid.uploads.set(live, grid.nowMs);
  return live;
}

export async function onInputReport(grid: Grid, id: string, report: Body<'reportInput'>): Promise<void> {
  const job = await findOpenMap(grid, id);
  if (!job) return;
  const input = job.input!;
  if (report.state === 'broken') {
    fail(grid, job, gridError(`Its input could not be read: ${report.error}`));
  } else if (report.state === 'open' && input.layout === null) {
    input.layout = report.layout;
    grid.save(job);
  } else if (report.state === 'whole') {
    if (report.blocks !== input.blocks)
      throw new Refusal(409, `The coordinator has ${input.blocks} blocks of job ${id}, not ${report.blocks}.`);
    closeInput(grid, job);
  }
}

export async function onBlock(grid: Grid, id: string, number: number, block: Block): Promise<void> {
  const job = await findOpenMap(grid, id);
  if (!job || number < job.input!.blocks) return;
  if (job.input!.layout === null) throw new Refusal(409, `Open the input of job ${id} before sending its blocks.`);
  if (number > job.input!.blocks)
    throw new Refusal(409, `Job ${id} expects block ${job.input!.blocks}, not ${number}.`);
  if (job.total + block.count > limits.jobRecords) {
    throw new Refusal(413, `A job may have ${formatCount(limits.jobRecords)} records. Split the input.`);
  }
  addBlock(grid, job, block);
}

function addBlock(grid: Grid, job: Job, block: Block): void {
  const range = { first: job.total, end: job.total + block.count };
  grid.batch.changes.blocks.set(placeOf(job.seq, range.first), { job: job.seq, first: range.first, ...block });
  (job.blockEnds ??= []).push(range.end);
  job.backlog?.fresh.add(range);
  job.input!.blocks++;
  job.inputBytes += block.data.length;
  count(grid, job, { total: block.count });
  review(grid, job);
  grid.batch.stirred = true;
}

function closeInput(grid: Grid, job: Job): void {
  job.input!.whole = true;
  grid.uploads.delete(job);
  grid.feeding.delete(job);
  count(grid, job, { openInputs: -1 });
  grid.batch.unsettled.add(job);
  grid.batch.stirred = true;
}

/** Drops the part of its input that a map was fed before a restart or a failure. No work has been done on it. */
export function clearInput(grid: Grid, job: Job): void {
  Object.assign(job.input!, { layout: null, blocks: 0 });
  Object.assign(job, { inputBytes: 0, blockEnds: undefined, backlog: undefined });
  count(grid, job, { total: -job.total });
  grid.batch.changes.statements.push((db) => deleteBlocks(db, job.seq));
}

export function failSilentUploads(grid: Grid): void {
  for (const [job, heardMs] of grid.uploads) {
    if (grid.nowMs - heardMs < timing.uploadSilenceMs) continue;
    fail(grid, job, gridError('Its submitter went away before the whole input was uploaded. Submit it again.'));
  }
}
