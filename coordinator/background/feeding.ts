// Feeds the maps whose input is not uploaded by their submitter.
import { formatSize, GridError, itemsOf, messageOf } from '@idlegrid/basics';
import { limits, resultsIn, unpack, type ReadOptions } from '@idlegrid/protocol';
import { runChild, type ChildClient, type Loan } from '../files/child-client.ts';
import { findOpenFile } from '../files/open-folders.ts';
import { BlockBuilder, gridError, resultOf, type Block, type MapJob } from '../jobs/index.ts';
import { findJobBySeq, findJobs } from '../store/jobs.ts';
import { readPieces } from '../store/runs.ts';
import type { Writer } from '../writer/index.ts';

export interface FileFeeding {
  openFolders: string[];
  client: ChildClient;
  /** Lends a child process the right to upload to one map. */
  lend: (job: string) => Loan;
}

const feedsAtOnce = 4;

/** Returns the function that stops it. */
export function feedMaps(writer: Writer, files: FileFeeding): () => void {
  const waiting = new Set<MapJob>();
  const underWay = new Map<MapJob, AbortController>();
  const advance = (): void => {
    // A reader that outlived its job would keep its turn, and after a retry or a reload would spoil the new reading.
    for (const [job, reading] of underWay) if (!isLive(writer, job)) reading.abort();
    for (const job of waiting) {
      if (underWay.size >= feedsAtOnce) return;
      waiting.delete(job);
      if (!isLive(writer, job)) continue;
      const reading = new AbortController();
      underWay.set(job, reading);
      void feed(writer, job, files, reading.signal).then(() => {
        underWay.delete(job);
        advance();
      });
    }
  };
  const onFeed = (job: MapJob): void => {
    waiting.add(job);
    advance();
  };
  writer.on('feed', onFeed).on('moved', advance);
  return () => {
    writer.off('feed', onFeed);
    waiting.clear();
    for (const reading of underWay.values()) reading.abort();
  };
}

/** After a retry or a reload, another object is the live job, and that one is fed anew. */
function isLive(writer: Writer, job: MapJob): boolean {
  return writer.isRunning && writer.grid.jobs.unfinished.get(job.id) === job;
}

async function feed(writer: Writer, job: MapJob, files: FileFeeding, signal: AbortSignal): Promise<void> {
  const { source } = job.input;
  try {
    if (source.from === 'server')
      await feedFile(job, await findOpenFile(source.path, files.openFolders), source.read, files, signal);
    else await feedPrevious(writer, job);
  } catch (error) {
    if (signal.aborted) return; // A coordinator that stops reads the input again at its next start.
    const message = `Its input could not be read: ${messageOf(error)}`.slice(0, 4000);
    writer.post((grid) => (isLive(writer, job) ? grid.jobs.lifecycle.fail(job, gridError(message)) : undefined));
  }
}

async function feedFile(
  job: MapJob,
  path: string,
  read: ReadOptions,
  { client, lend }: FileFeeding,
  signal: AbortSignal,
): Promise<void> {
  const args = ['feed', job.id, path, JSON.stringify(read)];
  const { said } = await runChild(client, lend(job.id), args, signal);
  if (!job.input.whole) throw new GridError(said || 'its reader stopped.');
}

async function feedPrevious(writer: Writer, job: MapJob): Promise<void> {
  const applyToJob = (handler: Parameters<Writer['apply']>[0]): Promise<unknown> =>
    writer.apply((grid) => {
      if (!isLive(writer, job)) throw new GridError('it has ended.');
      return handler(grid);
    });
  let blocks = 0;
  const send = (block: Block): Promise<unknown> =>
    applyToJob((grid) => grid.jobs.inputs.onBlock(job.id, blocks++, block));

  await applyToJob((grid) => grid.jobs.inputs.onReport(job.id, { state: 'open', layout: { format: 'json' } }));
  const builder = new BlockBuilder();
  for await (const values of previousValues(writer, job)) {
    for (const value of values) {
      const block = builder.add(value);
      if (block) await send(block);
    }
  }
  const last = builder.flush();
  if (last) await send(last);
  await applyToJob((grid) => grid.jobs.inputs.onReport(job.id, { state: 'whole', blocks }));
}

/** The results of the map before it, or of a group of maps, or else the items of the array that it was handed. */
async function* previousValues({ store: { db } }: Writer, job: MapJob): AsyncGenerator<Iterable<string>> {
  const { json, streams } = await resultOf(db, (await findJobBySeq(db, job.previous!))!);
  if (streams.length === 0) return yield recordsIn(json);
  const parts = json.startsWith('[') ? itemsOf(json).reduce((count) => count + 1, 0) : 1;
  if (streams.length !== parts || streams.some(({ at }) => at.length > 1))
    throw new GridError('the group before it holds maps among other jobs. A map can follow a group of maps alone.');
  for (const stream of streams) {
    const [map] = await findJobs(db, [stream.job]);
    for await (const { data } of readPieces(db, map!.seq, 0, 'all')) {
      yield resultsIn(unpack(data));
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
