// Sends agents what a committed batch has for them.
import { GridError } from '@idlegrid/basics';
import { encodeFrames, type CoordinatorMessage, type Layout, type Work } from '@idlegrid/protocol';
import { optionsText } from '../store/job-options.ts';
import type { Batch } from './grid.ts';
import type { LeasedRecords } from './leased-records.ts';
import type { Job } from './model.ts';
import { formKey } from './standing.ts';

/** Returns the jobs whose records cannot be sent to anyone. */
export async function deliver(batch: Batch, records: LeasedRecords): Promise<Map<Job, GridError>> {
  const leases = [...batch.outgoing.values()]
    .flat()
    .flatMap((message) => (message.type === 'issue' ? message.lease : []));
  const fetched = await records.fetch(leases, batch.changes.blocks);
  const unsendable = new Map<Job, GridError>();

  for (const [connection, outgoing] of batch.outgoing) {
    const messages: CoordinatorMessage[] = [];
    for (const message of outgoing) {
      if (message.type !== 'issue') {
        messages.push(message);
        continue;
      }
      const { job } = message.lease;
      const carriers = fetched.get(message.lease)!;
      if (carriers instanceof GridError) {
        unsendable.set(job, carriers);
        continue;
      }
      const workKey = `${job.kind} ${formKey(job)} ${optionsText(job.options)}`;
      if (workKey !== connection.workKey) messages.push({ type: 'work', work: workOf(job) });
      connection.workKey = workKey;
      messages.push(...carriers);
    }
    for (const frame of encodeFrames(messages)) connection.wire.send(frame);
    if (messages.some(({ type }) => type === 'goodbye')) connection.wire.close();
  }
  return unsendable;
}

function workOf({ kind, definition, input, options }: Job): Work {
  const layout: Layout = input?.layout ?? { format: kind === 'iterator' ? 'step' : 'arguments' };
  const { priority, timeoutMs, memoryBytes, network, concurrency } = options;
  return { task: definition!, layout, priority, timeoutMs, memoryBytes, network, concurrency };
}
