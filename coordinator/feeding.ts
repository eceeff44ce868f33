// Feeds the maps whose input is not uploaded by their submitter.
import { GridError, messageOf, parseJson, stringifyJson, unpack, type ReadOptions } from '@idlegrid/protocol';
import type { Access } from './api/access.ts';
import { runChild, type ChildClient } from './child-client.ts';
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
  const stopped = new AbortController();
  const turns = Array.from({ length: feedsAtOnce }, () => Promise.resolve());
  let turn = 0;
  scheduler.on('feed', (job) => {
    const place = turn++ % feedsAtOnce;
    turns[place] = turns[place]!.then(() => feed(scheduler, job, files, stopped.signal));
  });
  return () => stopped.abort();
}

async function feed(scheduler: Scheduler, job: Job, files: FileFeeding, signal: AbortSignal): Promise<void> {
  const { source } = job.input!;
  try {
    if (scheduler.grid.jobs.get(job.id) !== job) return;
    if (source.from === 'server')
      await feedFile(job, await findOpenFile(source.path, files.openFolders), source.read, files, signal);
    else await feedPrevious(scheduler, job);
  } catch (error) {
    // After a reload this object is no longer the live job, and that one is being fed anew.
    const message = `Its input could not be read: ${messageOf(error)}`.slice(0, 4000);
    scheduler.post((grid) => (grid.jobs.get(job.id) === job ? fail(grid, job, gridError(message)) : undefined));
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
      if (grid.jobs.get(job.id) !== job) throw new GridError('it has ended.');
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
async function* previousValues({ store: { db } }: Scheduler, job: Job): AsyncGenerator<string[]> {
  const { json, streams } = await resultOf(db, (await findJobBySeq(db, job.previous!))!);
  const value = parseJson(json);
  const onlyMaps =
    streams.every(({ at }) => at.length <= 1) && streams.length === (Array.isArray(value) ? value.length : 1);
  if (!onlyMaps) {
    if (!Array.isArray(value))
      throw new GridError('the job before it gave no array. A map can follow a map, or a job that returns an array.');
    return yield value.map(stringifyJson);
  }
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
