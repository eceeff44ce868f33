// Feeds the maps whose input is not uploaded by their submitter.
import { GridError, messageOf } from '@idlegrid/basics';
import type { Errands } from '../files/errands.ts';
import type { FileFolder } from '../files/folder.ts';
import { gridError, type MapJob } from '../jobs/index.ts';
import type { Writer } from '../writer/index.ts';
import { feedPrevious, isLive } from './previous-step.ts';
import { Workers } from './workers.ts';

/** Returns the function that stops it. */
export function feedMaps(writer: Writer, folder: FileFolder, errands: Errands): () => void {
  async function feed(job: MapJob, signal: AbortSignal): Promise<void> {
    const { source } = job.input;
    try {
      if (source.from !== 'server') return await feedPrevious(writer, job, folder);
      const { said } = await errands.feed(job, source, signal);
      if (!job.input.whole) throw new GridError(said || 'its reader stopped.');
    } catch (error) {
      if (signal.aborted) return; // A coordinator that stops reads the input again at its next start.
      const message = `Its input could not be read: ${messageOf(error)}`.slice(0, 4000);
      writer.post((grid) =>
        isLive(writer, job) ? grid.jobs.lifecycle.fail(job, gridError(message), 'input') : undefined,
      );
    }
  }

  const workers = new Workers<MapJob>(writer, (job) => isLive(writer, job), feed);
  writer.on('feed', (job) => workers.add(job.team, job));
  return () => workers.stop();
}
