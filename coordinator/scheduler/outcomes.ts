// Accepts outcomes, each record's once.
import { formatCount, GridError, outlineJson } from '@idlegrid/basics';
import { failureLine, pack, type Failure, type TaskError } from '@idlegrid/protocol';
import { noteFailure, noteSuccess, strike } from './benching.ts';
import type { Grid } from './grid.ts';
import { onStepAnswer } from './iterating.ts';
import { forget, markStarted, revoke, saveLease } from './leases.ts';
import { count, fail, gridError } from './lifecycle.ts';
import { appendLog } from './logging.ts';
import { liveLeasesOf, restOf, type Agent, type Job, type Lease } from './model.ts';
import { Piece } from './piece.ts';
import { amendHistory, backlogOf, forgetHistories, requeue, review } from './queueing.ts';
import { only, RangeSet, sizeOf, type Range } from './ranges.ts';
import { formOf } from './standing.ts';
import { onCheckedPiece, sample } from './verifying.ts';

/** Rejections whose stacks go to the job's log. The rest would only crowd out what the task prints. */
const rejectionsLogged = 20;
const longestDelayMs = 366 * 86_400_000;

export interface PieceReport {
  lease: string;
  first: number;
  workedMs: number;
  /** Or why it could not be read. */
  piece: Piece | GridError;
}

export function onPiece(grid: Grid, agent: Agent, { lease: id, first, workedMs, piece }: PieceReport): void {
  const lease = agent.leases.get(id);
  const answer = (refusal?: string): void => grid.send(agent, { type: 'answer', lease: id, first, refusal });
  if (!lease) return answer('This lease has ended, or was not issued to this agent.');
  if (piece instanceof GridError || !fits(piece, lease)) {
    answer(piece instanceof GridError ? piece.message : 'The piece does not fit its lease.');
    revoke(grid, lease, 'withdrawn');
    return strike(grid, agent);
  }
  answer();
  markStarted(grid, lease);
  // It was resent because its answer was lost. Charging its failures again would be wrong.
  if (piece.first < lease.next) return;

  if (lease.check) return onCheckedPiece(grid, lease, piece);
  if (lease.job.verification?.wrong.some(({ id: wrong }) => wrong === agent.id)) return;

  const { job, state } = lease;
  const passed = { first: lease.next, end: piece.end };
  lease.next = piece.end;
  if (lease.next === lease.end) forget(grid, lease);
  else saveLease(grid, lease);

  measure(lease, piece, workedMs);
  const open = backlogOf(job).done.gapsIn(piece);
  const unsettled = new RangeSet();
  for (const [index, failure] of piece.failures) {
    const isOpen = !backlogOf(job).done.covers(only(index));
    const rejected = isOpen && state === 'live' && isLastFailure(grid, agent, job, index, failure);
    if (!rejected) unsettled.add(only(index));
  }
  for (const run of unsettled.size === 0 ? open : open.flatMap((gap) => unsettled.gapsIn(gap)))
    if (job.state === 'active') store(grid, agent, job, piece, run);
  if (job.state !== 'active') return;
  if (state === 'live' && !backlogOf(job).done.covers(passed)) requeue(grid, job, passed);
  withdrawNeedless(grid, state === 'live' ? (job.contested ?? []) : liveLeasesOf(job));
}

function fits(piece: Piece, { first, end, job }: Lease): boolean {
  if (piece.first < first || piece.end > end) return false;
  if (job.kind === 'map' || piece.failures.size > 0) return true;
  // This result may be spliced into others, so it must be one whole value.
  return outlineJson(piece.lines(piece)).isSelfContained;
}

function measure({ agent, job, careful, first }: Lease, piece: Piece, workedMs: number): void {
  if (careful || piece.failures.size === sizeOf(piece)) return;
  const form = formOf(agent, job);
  const measured = Math.max(workedMs / sizeOf(piece), 1e-4);
  form.msPerRecord = form.msPerRecord === undefined ? measured : (form.msPerRecord + measured) / 2;
  form.largestChunk = Math.max(form.largestChunk, piece.end - first);
}

/** Notes a failed attempt at one record, and says whether no further attempt is due. */
export function isLastFailure(grid: Grid, agent: Agent, job: Job, index: number, failure: Failure): boolean {
  if (failure.final) return true;
  const { restart } = failure;
  // On a PC that is known to work, a record that fails again is a bad record, and says nothing of the PC.
  const isKnownBad = formOf(agent, job).hasSucceeded && backlogOf(job).histories.get(index)?.failedOn.length;
  if (!restart && !isKnownBad) noteFailure(agent, job);
  const { charges } = amendHistory(grid, job, index, (history) => {
    history.delayMs = Math.min(restart?.delayMs ?? job.options.retryDelayMs, longestDelayMs);
    history.notBefore = grid.now + history.delayMs;
    if (restart?.charged !== false) history.charges++;
    if (!restart) history.failedOn.push(agent.id);
  });
  return charges > job.options.retries;
}

/** Stores the rejection of a record that crashed its runner for the last time. */
export function reject(grid: Grid, agent: Agent, job: Job, index: number, error: TaskError): void {
  const piece = new Piece({ first: index, count: 1, data: pack(failureLine(error)) });
  store(grid, agent, job, piece, piece);
  if (job.state === 'active') withdrawNeedless(grid, job.contested ?? []);
}

function store(grid: Grid, agent: Agent, job: Job, piece: Piece, run: Range): void {
  const tally = piece.tally(run);
  const backlog = backlogOf(job);
  if (tally.results + tally.skipped > 0) {
    const completedElsewhere = sizeOf(run) === 1 ? backlog.histories.get(run.first)?.failedOn : undefined;
    noteSuccess(grid, agent, job, completedElsewhere ?? []);
  }
  forgetHistories(grid, job, backlog.finish(run));
  review(grid, job);

  let rejection: TaskError | undefined;
  for (let index = run.first; tally.rejected > 0 && index < run.end; index++) {
    const failure = piece.failures.get(index);
    if (!failure) continue;
    if (!rejection && job.rejected < rejectionsLogged && failure.stack) {
      appendLog(grid, job, agent, `${job.kind === 'map' ? 'A record was rejected' : 'Failed'}: ${failure.stack}\n`);
    }
    rejection = { name: failure.name, message: failure.message, stack: failure.stack };
  }
  if (rejection && job.kind !== 'map') return fail(grid, job, rejection);
  if (job.kind === 'iterator') return onStepAnswer(grid, job, piece.lines(run));

  grid.batch.changes.pieces.push({
    job: job.seq,
    first: run.first,
    count: sizeOf(run),
    skipped: tally.skipped,
    rejected: tally.rejected,
    agent: agent.id,
    data: piece.packed(run),
  });
  count(grid, job, tally);
  agent.meter.add(sizeOf(run), grid.nowMs);
  grid.activity.records += sizeOf(run);
  sample(grid, agent, job, piece, run);
  if (job.kind === 'call') grid.batch.moved.set(job, piece.text(0));
  grid.batch.unsettled.add(job);
  if (job.rejected > job.options.maxRejects) {
    const limit = formatCount(job.options.maxRejects);
    const message = `More than ${limit} records were rejected, the last with: ${rejection!.message.slice(0, 1000)}\nMend the task or the input, or raise --max-rejects.`;
    fail(grid, job, { ...gridError(message), stack: rejection!.stack });
  }
}

function withdrawNeedless(grid: Grid, leases: Iterable<Lease>): void {
  for (const lease of leases)
    if (!lease.check && backlogOf(lease.job).done.covers(restOf(lease))) revoke(grid, lease, 'withdrawn');
}
