// Runs a sample of a map's records again on another PC. Where two disagree, a third decides.
import { createHash } from 'node:crypto';
import { placeOf } from '../store/changes.ts';
import { listChecks } from '../store/leases.ts';
import { deletePiecesBy, listPiecesBy } from '../store/runs.ts';
import { bench, noteFailure } from './benching.ts';
import type { Grid } from './grid.ts';
import { forget, revoke } from './leases.ts';
import { count } from './lifecycle.ts';
import { appendLog } from './logging.ts';
import type { Agent, Check, Job, Lease } from './model.ts';
import type { Piece } from './piece.ts';
import { backlogOf, requeue, review } from './queueing.ts';
import { only, RangeSet, sizeOf, type Range } from './ranges.ts';
import { formOf, platformOf } from './standing.ts';

const abstentionsAllowed = 3;
const checkAgainAfterMs = 30_000;
/** Wrong answers point at bad hardware, which a minute's rest does not mend. */
const benchedMs = 86_400_000;

/** Picks records to check from a run that is being stored. An agent's first run always has some. */
export function sample(grid: Grid, agent: Agent, job: Job, piece: Piece, run: Range): void {
  if (!job.verification || job.verification.unrepeatable) return;
  const failed = new RangeSet();
  for (let index = run.first; index < run.end; index++) if (piece.failures.has(index)) failed.add(only(index));
  for (const part of failed.gapsIn(run)) sampleResults(grid, agent, job, piece, part);
}

function sampleResults(grid: Grid, agent: Agent, job: Job, piece: Piece, run: Range): void {
  const form = formOf(agent, job);
  form.checksDue += job.options.verify * sizeOf(run);
  const records = Math.min(Math.floor(form.checksDue), sizeOf(run));
  if (records === 0) return;
  form.checksDue -= records;
  const first = run.first + Math.floor(grid.surroundings.random() * (sizeOf(run) - records + 1));
  const range = { first, end: first + records };
  const digest = createHash('sha256').update(piece.lines(range)).digest('hex');
  keep(grid, job, { ...range, votes: [{ agent: agent.id, digest }], abstentions: [], running: undefined });
}

export function onCheckedPiece(grid: Grid, lease: Lease, piece: Piece): void {
  const { agent, job } = lease;
  const check = lease.check!;
  if (piece.failures.size < sizeOf(piece)) formOf(agent, job).hasSucceeded = true;
  if (piece.first !== lease.next || piece.failures.size > 0) return abstain(grid, lease);
  const running = check.running!.update(piece.lines(piece));
  lease.next = piece.end;
  if (lease.next < lease.end) return;
  forget(grid, lease);

  const digest = running.digest('hex');
  const agreeing = check.votes.find((vote) => vote.digest === digest);
  check.votes.push({ agent: agent.id, digest });
  if (agreeing) {
    if (agreeing === check.votes[0]) job.verification!.confirmed += sizeOf(check);
    drop(grid, job, check);
    const outvoted = check.votes.find((vote) => vote.digest !== digest);
    if (!outvoted) return;
    const platforms = [agent, grid.agents.get(agreeing.agent)].map(platformOf);
    if (platforms.includes(platformOf(grid.agents.get(outvoted.agent)))) convict(grid, job, outvoted.agent);
    else
      appendLog(
        grid,
        job,
        agent,
        `Record ${check.first + 1}, or one soon after it, has another result on another kind of PC.\n`,
      );
  } else if (check.votes.length < 3) {
    keep(grid, job, check);
  } else {
    job.verification!.unrepeatable = true;
    appendLog(
      grid,
      job,
      agent,
      'Three PCs gave three different answers, so the task is not repeatable. Checking has stopped.\n',
    );
    for (const each of job.checks!.values()) drop(grid, job, each);
  }
}

/** A run that fails says nothing of whether the stored outcomes are right. */
export function abstain(grid: Grid, lease: Lease): void {
  const { agent, job } = lease;
  const { abstentions } = lease.check!;
  const form = formOf(agent, job);
  noteFailure(agent, job);
  revoke(grid, lease, 'withdrawn');
  // A PC that fails everything must not be able to use up a check's tries, and so let wrong results pass.
  if (!form.hasSucceeded) form.checksAgainMs = grid.nowMs + checkAgainAfterMs;
  if (form.hasSucceeded || !abstentions.includes(agent.id)) abstentions.push(agent.id);
  if (abstentions.length >= abstentionsAllowed) drop(grid, job, lease.check!);
}

function keep(grid: Grid, job: Job, check: Check): void {
  (job.checks ??= new Map()).set(check.first, check);
  const row = { job: job.seq, first: check.first, count: sizeOf(check), votes: JSON.stringify(check.votes) };
  grid.batch.changes.checks.set(placeOf(job.seq, check.first), row);
  review(grid, job);
  grid.batch.stirred = true;
}

function drop(grid: Grid, job: Job, check: Check): void {
  job.checks!.delete(check.first);
  if (check.running) for (const lease of job.leases!) if (lease.check === check) revoke(grid, lease, 'withdrawn');
  grid.batch.changes.checks.set(placeOf(job.seq, check.first), null);
  grid.save(job);
  grid.batch.unsettled.add(job);
}

function convict(grid: Grid, job: Job, id: string): void {
  const agent = grid.agents.get(id);
  job.verification!.wrong.push({ id, name: agent?.name ?? 'a revoked agent', undone: false });
  if (agent) bench(grid, agent, benchedMs, `its results for job ${job.id} differed from those of two other PCs`);
  for (const check of job.checks!.values()) {
    const place = check.votes.findIndex((vote) => vote.agent === id);
    if (place === 0) drop(grid, job, check);
    else if (place > 0) keep(grid, job, Object.assign(check, { votes: check.votes.toSpliced(place, 1) }));
  }
  grid.batch.afterCommit.push(() => undoWrongOutcomes(grid, job));
}

async function undoWrongOutcomes(grid: Grid, job: Job): Promise<void> {
  for (const wrong of job.verification!.wrong) {
    if (wrong.undone || grid.jobs.get(job.id) !== job) continue;
    for (const { first, count: records, skipped, rejected } of await listPiecesBy(grid.db, job.seq, wrong.id)) {
      const range = { first, end: first + records };
      backlogOf(job).done.remove(range);
      count(grid, job, { results: skipped + rejected - records, skipped: -skipped, rejected: -rejected });
      requeue(grid, job, range);
    }
    grid.batch.changes.statements.push((db) => deletePiecesBy(db, job.seq, wrong.id));
    wrong.undone = true;
    grid.save(job);
    grid.batch.unsettled.add(job);
  }
}

export async function loadChecks(grid: Grid, maps: Job[]): Promise<void> {
  const bySeq = new Map(maps.map((job) => [job.seq, job]));
  for (const { job, first, count: records, votes } of await listChecks(grid.db, [...bySeq.keys()])) {
    const check = {
      first,
      end: first + records,
      votes: JSON.parse(votes) as Check['votes'],
      abstentions: [],
      running: undefined,
    };
    (bySeq.get(job)!.checks ??= new Map()).set(first, check);
  }
  for (const job of maps) grid.batch.afterCommit.push(() => undoWrongOutcomes(grid, job));
}
