// Writes the outputs of schedules' jobs. Such a job ends only once that is done, so a restart finds what is still due.
import { GridError, messageOf } from '@idlegrid/basics';
import type { Errands } from '../files/errands.ts';
import type { Job } from '../jobs/index.ts';
import type { Writer } from '../writer/index.ts';
import { Workers } from './workers.ts';

type Destination = NonNullable<Job['destination']>;

/** Returns the function that stops it. */
export function saveOutputs(writer: Writer, errands: Pick<Errands, 'save'>): () => void {
  // A job has a new destination object each time that its output falls due, so the object stands for one attempt.
  const jobs = new WeakMap<Destination, Job>();

  function isWanted(destination: Destination): boolean {
    const job = jobs.get(destination)!;
    if (!writer.isRunning) return false;
    const live = writer.grid.jobs.unfinished.get(job.id);
    return destination.isDue ? live === job && job.destination === destination : live === undefined;
  }

  async function save(destination: Destination, signal: AbortSignal): Promise<void> {
    const job = jobs.get(destination)!;
    let problem: string | undefined;
    try {
      const { succeeded, said } = await errands.save(job, destination, signal);
      if (!succeeded) throw new GridError(said || 'its writer stopped.');
    } catch (error) {
      problem = messageOf(error).slice(0, 3000);
    }
    if (signal.aborted) return;
    if (destination.isDue)
      writer.post((grid) => (isWanted(destination) ? grid.jobs.lifecycle.onSaved(job, problem) : undefined));
    else if (problem) writer.surroundings.log.warn({ job: job.id }, `cannot write the finished outputs: ${problem}`);
  }

  const workers = new Workers(writer, isWanted, save);
  writer.on('moved', (moved) => {
    for (const job of moved.keys()) {
      const { destination } = job;
      if (!destination || jobs.has(destination) || !hasOutputToSave(job, destination)) continue;
      jobs.set(destination, job);
      workers.add(job.team, destination);
    }
  });
  return () => workers.stop();
}

/** A map that stops early still delivers the files that it finished, so that the next run need not make them again. */
function hasOutputToSave(job: Job, { isDue }: Destination): boolean {
  if (job.endedAt === null) return isDue && job.state === 'active';
  return !isDue && job.kind === 'map' && job.input.output !== undefined && job.results > 0;
}
