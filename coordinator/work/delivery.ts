// Sends agents what a committed batch has for them.
import { GridError } from '@idlegrid/basics';
import { encodeFrames, RunnerOptions, type CoordinatorMessage, type Layout, type Work } from '@idlegrid/protocol';
import type { Connection, Outgoing } from '../fleet/index.ts';
import type { TaskJob } from '../jobs/index.ts';
import { optionsText } from '../store/job-options.ts';
import type { Lease } from './lease.ts';
import { workloadOf } from './workload.ts';

/** The messages that carry each new lease, or why its records cannot be sent. */
export type Carriers = Map<string, { lease: Lease; messages: CoordinatorMessage[] | GridError }>;

/** The work that each connection was last told of, which holds for the leases that follow. */
const lastWork = new WeakMap<Connection, string>();

/** Returns the jobs whose records cannot be sent to anyone. */
export function deliver(mail: Map<Connection, Outgoing[]>, carriers: Carriers): Map<TaskJob, GridError> {
  const unsendable = new Map<TaskJob, GridError>();
  for (const [connection, outgoing] of mail) {
    const messages: CoordinatorMessage[] = [];
    for (const message of outgoing) {
      if (message.type !== 'issue') {
        messages.push(message);
        continue;
      }
      const { lease, messages: carrying } = carriers.get(message.lease)!;
      const { job } = lease;
      if (carrying instanceof GridError) {
        unsendable.set(job, carrying);
        continue;
      }
      const work = `${job.kind} ${workloadOf(job)} ${optionsText(job.options)}`;
      if (work !== lastWork.get(connection)) messages.push({ type: 'work', work: workOf(job) });
      lastWork.set(connection, work);
      messages.push(...carrying);
    }
    for (const frame of encodeFrames(messages)) connection.wire.send(frame);
    if (messages.some(({ type }) => type === 'goodbye')) connection.wire.close();
  }
  return unsendable;
}

function workOf(job: TaskJob): Work {
  const layout: Layout =
    job.kind === 'map' ? job.input.layout! : { format: job.kind === 'call' ? 'arguments' : 'step' };
  return { ...RunnerOptions.parse(job.options), task: job.definition, layout };
}
