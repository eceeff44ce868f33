// Agents come, go and report.
import { timing, type AgentMessage, type Capacity } from '@idlegrid/protocol';
import { placeOf } from '../store/changes.ts';
import { sendSettings } from './enrolment.ts';
import type { Grid } from './grid.ts';
import { onSpells } from './idle-history.ts';
import { attach, forget, markStarted, revoke, reweigh, saveLease } from './leases.ts';
import { setProgress } from './lifecycle.ts';
import { appendLog } from './logging.ts';
import { liveLeasesOf, restOf, type Agent, type Connection, type Lease } from './model.ts';
import { onPiece, type PieceReport } from './outcomes.ts';
import { amendHistory, backlogOf, isRunnable } from './queueing.ts';
import { only, sizeOf } from './ranges.ts';
import { onRelease } from './releases.ts';
import { holdOn } from './standing.ts';
import { onInterfaces } from './waking.ts';

export type Hello = Extract<AgentMessage, { type: 'hello' }>;
/** A message whose packed data has been read. */
export type Report = Exclude<AgentMessage, { type: 'hello' | 'piece' }> | ({ type: 'piece' } & PieceReport);

export function onHello(grid: Grid, agent: Agent, connection: Connection, hello: Hello): void {
  dismiss(grid, agent, 'This agent has connected anew.');
  const restarted = agent.instance !== hello.instance;
  Object.assign(agent, { connection, graceEndsMs: undefined, instance: hello.instance, machine: hello.machine });
  sendSettings(grid, agent);
  seen(grid, agent);

  const holds = new Set(hello.holds);
  for (const id of holds) if (!agent.leases.has(id)) grid.send(agent, { type: 'cancel', lease: id });
  for (const lease of agent.leases.values()) {
    if (!holds.has(lease.id)) forget(grid, lease);
    // A new process runs nothing of the old one's, though its outbox may hold pieces.
    else if (restarted || (lease.state !== 'live' && !revive(grid, lease))) revoke(grid, lease, 'withdrawn');
  }
}

/** An agent that was given up keeps its chunk, if nobody else has taken any of it. */
function revive(grid: Grid, lease: Lease): boolean {
  const { fresh, singles } = backlogOf(lease.job);
  const rest = restOf(lease);
  const queued = fresh.covers(rest) || (sizeOf(rest) === 1 && singles.has(rest.first));
  if (lease.state !== 'lost' || !queued || !isRunnable(lease.job) || holdOn(grid, lease.agent)) return false;
  lease.state = 'live';
  attach(grid, lease);
  saveLease(grid, lease);
  return true;
}

export function onReport(grid: Grid, agent: Agent, report: Report): void {
  if (report.type === 'capacity') return onCapacity(grid, agent, report.capacity);
  if (report.type === 'spells') return onSpells(grid, agent, report.counts);
  if (report.type === 'interfaces') return onInterfaces(grid, agent, report.interfaces);
  if (report.type === 'piece') return onPiece(grid, agent, report);
  if (report.type === 'release') return onRelease(grid, agent, report.lease, report.release);
  const lease = agent.leases.get(report.lease);
  if (!lease) return;
  const { job } = lease;
  if (report.type === 'log') return appendLog(grid, job, agent, report.text, 'task');
  if (lease.state !== 'live') return;

  if (report.type === 'started') {
    markStarted(grid, lease);
    grid.batch.moved.getOrInsert(job, undefined);
  } else if (report.type === 'progress') {
    if (job.kind === 'call') setProgress(grid, job, { done: Math.min(report.done, report.total), total: report.total });
  } else if (
    report.index >= lease.next &&
    report.index < lease.end &&
    !backlogOf(job).done.covers(only(report.index))
  ) {
    const { index, data } = report;
    amendHistory(grid, job, index, (history) => Object.assign(history, { checkpointed: true, yields: 0 }));
    grid.batch.changes.checkpoints.set(placeOf(job.seq, index), { job: job.seq, index, data });
  }
}

function onCapacity(grid: Grid, agent: Agent, capacity: Capacity | undefined): void {
  const connection = agent.connection!;
  const before = connection.capacity?.slots ?? 0;
  if (!capacity || capacity.memoryBytes < (connection.capacity?.memoryBytes ?? 0)) agent.shrankMs = grid.nowMs;
  connection.capacity = capacity;
  grid.slots += (capacity?.slots ?? 0) - before;
  reweigh(grid, agent);
  // Retries that were waiting for this agent may now go to others.
  if (before > 0 && !capacity?.slots) grid.batch.stirred = true;
}

export function onClosed(grid: Grid, agent: Agent): void {
  onCapacity(grid, agent, undefined);
  agent.connection = undefined;
  agent.graceEndsMs = grid.nowMs + timing.reconnectGraceMs;
  seen(grid, agent);
}

/** Tells an agent why, and ends its connection. */
export function dismiss(grid: Grid, agent: Agent, reason: string): void {
  if (!agent.connection) return;
  grid.send(agent, { type: 'goodbye', reason });
  onClosed(grid, agent);
}

export function onTwin(grid: Grid, agent: Agent, from: string): void {
  if (agent.twin && grid.now - agent.twin.at < 60_000) return;
  agent.twin = { at: grid.now, from };
  grid.batch.changes.agents.add(agent);
  grid.surroundings.log.warn({ agent: agent.name, from }, "another PC presented this agent's credential");
}

export function giveUpLostAgent(grid: Grid, agent: Agent): void {
  const silent = agent.connection && grid.nowMs - agent.connection.heardMs > timing.silenceMs;
  if (silent) dismiss(grid, agent, 'The coordinator heard nothing from this agent for too long.');
  else if (agent.graceEndsMs === undefined || agent.graceEndsMs > grid.nowMs) return;
  agent.graceEndsMs = undefined;
  for (const lease of liveLeasesOf(agent)) revoke(grid, lease, 'lost');
}

function seen(grid: Grid, agent: Agent): void {
  agent.lastSeenAt = grid.now;
  grid.batch.changes.agents.add(agent);
}
