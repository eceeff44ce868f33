// Feeds the maps whose input is not uploaded by their submitter.
import { formatSize, GridError, messageOf } from '@idlegrid/basics';
import { limits, unpack, type ReadOptions } from '@idlegrid/protocol';
import type { Access } from './api/access.ts';
import { runChild, type ChildClient } from './child-client.ts';
import { itemsOf } from './json-items.ts';
import { findOpenFile } from './open-folders.ts';
import { BlockBuilder, onBlock, onInputReport, type Block } from './scheduler/input.ts';
import { fail, gridError } from './scheduler/lifecycle.ts';
import type { Job } from './scheduler/model.ts';
import { resultOf } from './scheduler/results.ts';
import type { Scheduler } from './scheduler/scheduler.ts';
import { findJobBySeq, findJobs } from './store/jobs.ts';
import { readPieces } from './store/runs.ts';

export interface FileFeeding {
  openFolders: string[];
  client: ChildClient;
  access: Access;
}

const feedsAtOnce = 4;

/** Returns the function that stops it. */
export function feedMaps(scheduler: Scheduler, files: FileFeeding): () => void {
  const waiting = new Set<Job>();
  const underWay = new Map<Job, AbortController>();
  const advance = (): void => {
    // A reader that outlived its job would keep its turn, and after a retry or a reload would spoil the new reading.
    for (const [job, reading] of underWay) if (!isLive(scheduler, job)) reading.abort();
    for (const job of waiting) {
      if (underWay.size >= feedsAtOnce) return;
      waiting.delete(job);
      if (!isLive(scheduler, job)) continue;
      const reading = new AbortController();
      underWay.set(job, reading);
      void feed(scheduler, job, files, reading.signal).then(() => {
        underWay.delete(job);
        advance();
      });
    }
  };
  const onFeed = (job: Job): void => {
    waiting.add(job);
    advance();
  };
  scheduler.on('feed', onFeed).on('moved', advance);
  return () => {
    scheduler.off('feed', onFeed);
    waiting.clear();
    for (const reading of underWay.values()) reading.abort();
  };
}

/** After a retry or a reload, another object is the live job, and that one is fed anew. */
function isLive(scheduler: Scheduler, job: Job): boolean {
  return scheduler.isRunning && scheduler.grid.jobs.get(job.id) === job;
}

async function feed(scheduler: Scheduler, job: Job, files: FileFeeding, signal: AbortSignal): Promise<void> {
  const { source } = job.input!;
  try {
    if (source.from === 'server')
      await feedFile(job, await findOpenFile(source.path, files.openFolders), source.read, files, signal);
    else await feedPrevious(scheduler, job);
  } catch (error) {
    if (signal.aborted) return; // A coordinator that stops reads the input again at its next start.
    const message = `Its input could not be read: ${messageOf(error)}`.slice(0, 4000);
    scheduler.post((grid) => (isLive(scheduler, job) ? fail(grid, job, gridError(message)) : undefined));
  }
}

async function feedFile(
  job: Job,
  path: string,
  read: ReadOptions,
  { client, access }: FileFeeding,
  signal: AbortSignal,
): Promise<void> {
  const args = ['feed', job.id, path, JSON.stringify(read)];
  const { said } = await runChild(client, access.lendToChild('feeder', job.id), args, signal);
  if (!job.input!.whole) throw new GridError(said || 'its reader stopped.');
}

async function feedPrevious(scheduler: Scheduler, job: Job): Promise<void> {
  const applyToJob = (handler: Parameters<Scheduler['apply']>[0]): Promise<unknown> =>
    scheduler.apply((grid) => {
      if (!isLive(scheduler, job)) throw new GridError('it has ended.');
      return handler(grid);
    });
  let blocks = 0;
  const send = (block: Block): Promise<unknown> => applyToJob((grid) => onBlock(grid, job.id, blocks++, block));

  await applyToJob((grid) => onInputReport(grid, job.id, { state: 'open', layout: { format: 'json' } }));
  const builder = new BlockBuilder();
  for await (const values of previousValues(scheduler, job)) {
    for (const value of values) {
      const block = builder.add(value);
      if (block) await send(block);
    }
  }
  const last = builder.flush();
  if (last) await send(last);
  await applyToJob((grid) => onInputReport(grid, job.id, { state: 'whole', blocks }));
}

/** The results of the map before it, or of a group of maps, or else the items of the array that it was handed. */
async function* previousValues({ store: { db } }: Scheduler, job: Job): AsyncGenerator<Iterable<string>> {
  const { json, streams } = await resultOf(db, (await findJobBySeq(db, job.previous!))!);
  if (streams.length === 0) return yield recordsIn(json);
  const parts = json.startsWith('[') ? itemsOf(json).reduce((count) => count + 1, 0) : 1;
  if (streams.length !== parts || streams.some(({ at }) => at.length > 1))
    throw new GridError('the group before it holds maps among other jobs. A map can follow a group of maps alone.');
  for (const stream of streams) {
    const [map] = await findJobs(db, [stream.job]);
    for await (const { data } of readPieces(db, map!.seq, 0, 'all')) {
      yield unpack(data)
        .toString()
        .split('\n')
        .filter((line) => line !== '' && !line.startsWith('!'));
    }
  }
}

function* recordsIn(json: string): Generator<string> {
  if (!json.startsWith('['))
    throw new GridError('the job before it gave no array. A map can follow a map, or a job that returns an array.');
  for (const item of itemsOf(json)) {
    if (Buffer.byteLength(item) > limits.recordBytes)
      throw new GridError(
        `a record may be ${formatSize(limits.recordBytes)}, and the job before it gave a larger one.`,
      );
    yield item;
  }
}
