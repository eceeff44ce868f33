// Tells the admin's own system when a job ends or the fleet falls silent. Nothing that a task produced is sent.
import { setTimeout as sleep } from 'node:timers/promises';
import { every, formatCount, formatDuration, messageOf } from '@idlegrid/basics';
import type { Job, Writer } from '../writer/index.ts';

export interface WebhookOptions {
  url: string;
  /** How long no agent may be connected before the fleet counts as silent. */
  silentAfterMs: number;
}

const queueLength = 1000;
const waitsMs = [0, 1000, 5000, 30_000, 120_000];

/** Returns the function that stops it. */
export function callWebhook(writer: Writer, { url, silentAfterMs }: WebhookOptions): () => void {
  const { clock, log } = writer.surroundings;
  const stopped = new AbortController();
  let [sending, queued] = [Promise.resolve(), 0];
  const send = (notice: { event: string; text: string; job?: object }): void => {
    if (queued >= queueLength) return log.warn({ event: notice.event }, 'webhook dropped: too many are waiting');
    queued++;
    const body = JSON.stringify({ ...notice, at: new Date(clock.epochMs()).toISOString() });
    sending = sending
      .then(() => post(url, body, stopped.signal))
      // The URL often holds a secret, so it stays out of the log.
      .catch((error: unknown) => log.warn({ event: notice.event }, `webhook failed: ${messageOf(error)}`))
      .finally(() => queued--);
  };

  writer.on('moved', (jobs) => {
    for (const job of jobs.keys()) if (job.endedAt !== null && isWorthTelling(writer, job)) send(noticeOf(job));
  });

  let heardMs: number | undefined = clock.elapsedMs();
  const stopTimer = every(clock, Math.min(silentAfterMs / 4, 10_000), () =>
    writer.post(({ fleet: { agents }, batch: { nowMs } }) => {
      if (agents.size === 0 || agents.values().some(({ connection }) => connection)) heardMs = nowMs;
      if (heardMs === undefined || nowMs - heardMs < silentAfterMs) return;
      heardMs = undefined;
      send({
        event: 'fleet.silent',
        text: `No Idlegrid agent has been connected for ${formatDuration(silentAfterMs)}.`,
      });
    }),
  );
  return () => {
    stopTimer();
    stopped.abort();
  };
}

/** An application may make thousands of calls a second, and hears of those itself. */
function isWorthTelling({ grid }: Writer, job: Job): boolean {
  if (job.up) return false;
  return (
    job.kind !== 'call' || job.state === 'failed' || grid.jobs.schedules.all().some(({ lastJob }) => lastJob === job.id)
  );
}

function noticeOf({ id, name, kind, state, total, results, skipped, rejected }: Job): {
  event: string;
  text: string;
  job: object;
} {
  // Chat systems read markup in `text`, so the job's name, which is a user's, stands only beside it.
  const text = `Idlegrid job ${id} is ${state}: ${formatCount(results)} results and ${formatCount(rejected)} rejections from ${formatCount(total)} records.`;
  return {
    event: state === 'failed' ? 'job.failed' : 'job.ended',
    text,
    job: { id, name, kind, state, total, results, skipped, rejected },
  };
}

async function post(url: string, body: string, stopped: AbortSignal): Promise<void> {
  let problem = '';
  for (const waitMs of waitsMs) {
    await sleep(waitMs, undefined, { signal: stopped });
    const signal = AbortSignal.any([stopped, AbortSignal.timeout(10_000)]);
    const headers = { 'content-type': 'application/json' };
    const response = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'manual' }).catch(
      () => undefined,
    );
    await response?.body?.cancel();
    if (response?.ok) return;
    problem = response ? `it answered ${response.status}` : 'it could not be reached';
    if (response && response.status < 500 && response.status !== 429) break;
  }
  throw new Error(problem);
}
