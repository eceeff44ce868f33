// Shows how a job stands: as a bar on a terminal, and as an occasional plain line elsewhere.
import { setTimeout as sleep } from 'node:timers/promises';
import { hasEnded, type JobSummary } from '@idlegrid/protocol';
import type { Job } from '@idlegrid/sdk';
import { say, showStatus } from './terminal.ts';
import { describePace, fractionOf } from './words.ts';

const barCells = 20;
const plainLineMs = { first: 10_000, longest: 60_000 };

function drawBar(job: JobSummary): void {
  const share = job.total > 0 ? job.done / job.total : 0;
  const bar = '█'.repeat(Math.floor(share * barCells)).padEnd(barCells, '░');
  // A waiting job's reason needs the room more than the bar does.
  const lead = job.state === 'running' ? `${bar} ${Math.floor(share * 100)}%  ` : '';
  showStatus(`${lead}${fractionOf(job)}  ${describePace(job)}`);
}

/** Says a new reason at once, and otherwise less and less often. */
function plainLines(): (job: JobSummary) => void {
  let [lastReason, lastMs, intervalMs] = ['', performance.now(), plainLineMs.first];
  return (job) => {
    const reason = (job.reason ?? '').replace(/\d+\w*/g, '');
    if (reason === lastReason && performance.now() - lastMs < intervalMs) return;
    if (reason === lastReason) intervalMs = Math.min(intervalMs * 2, plainLineMs.longest);
    [lastReason, lastMs] = [reason, performance.now()];
    say(`${fractionOf(job)}  ${describePace(job)}`);
  };
}

/** Goes on until the signal. */
export async function showProgress(job: Job, signal: AbortSignal): Promise<void> {
  const onTerminal = process.stderr.isTTY && process.env.TERM !== 'dumb';
  const show = onTerminal ? drawBar : plainLines();
  signal.addEventListener('abort', () => showStatus(''));
  await repeat(onTerminal ? 500 : 1000, signal, async () => {
    const status = await job.status();
    if (!signal.aborted && !hasEnded(status.state)) show(status);
  });
}

/** Says what the task prints, until the signal and once more after it. The summary covers the grid's own entries. */
export async function showLogs(job: Job, signal: AbortSignal): Promise<void> {
  let shown = 0;
  async function showNew(): Promise<void> {
    const entries = await job.logs();
    for (const { source, text } of entries.slice(shown)) if (source === 'task') say(text.replace(/\n$/, ''));
    shown = entries.length;
  }
  await repeat(1000, signal, showNew);
  await showNew().catch(() => {});
}

/** A failure here ends only the display. Its cause also reaches whoever waits for the job. */
async function repeat(intervalMs: number, signal: AbortSignal, action: () => Promise<void>): Promise<void> {
  try {
    for (;;) await sleep(intervalMs, undefined, { signal }).then(action);
  } catch {}
}
