// Feeds the maps whose input is not uploaded by their submitter.
import { GridError, messageOf } from '@idlegrid/basics';
import type { ReadOptions } from '@idlegrid/protocol';
import { runChild, type ChildClient, type Loan } from '../files/child-client.ts';
import type { FileFolder } from '../files/folder.ts';
import { findOpenFile } from '../files/open-folders.ts';
import { gridError, type MapJob } from '../jobs/index.ts';
import type { Writer } from '../writer/index.ts';
import { feedPrevious, isLive } from './previous-step.ts';

export interface FileFeeding {
  folder: FileFolder;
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

async function feed(writer: Writer, job: MapJob, files: FileFeeding, signal: AbortSignal): Promise<void> {
  const { source } = job.input;
  try {
    if (source.from === 'server')
      await feedFile(job, await findOpenFile(source.path, files.openFolders), source.read, files, signal);
    else await feedPrevious(writer, job, files.folder);
  } catch (error) {
    if (signal.aborted) return; // A coordinator that stops reads the input again at its next start.
    const message = `Its input could not be read: ${messageOf(error)}`.slice(0, 4000);
    writer.post((grid) =>
      isLive(writer, job) ? grid.jobs.lifecycle.fail(job, gridError(message), 'input') : undefined,
    );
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
