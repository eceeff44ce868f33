// The policy's transfer rates. Bytes in either direction put off the next lease, so the rates hold on average.
import type { Grid } from './grid.ts';
import type { Agent } from './model.ts';

/** Unused time that may be made up for. It covers the gap between two ticks. */
const creditMs = 250;

export function chargeTransfer(grid: Grid, agent: Agent, bytes: number): void {
  const nowMs = grid.surroundings.clock.elapsedMs();
  const charge = (readyMs: number, bytesPerSecond: number | undefined): number =>
    bytesPerSecond === undefined ? 0 : Math.max(readyMs, nowMs - creditMs) + (1000 * bytes) / bytesPerSecond;
  agent.transferReadyMs = charge(agent.transferReadyMs, agent.rules.transferBytesPerSecond);
  grid.transferReadyMs = charge(grid.transferReadyMs, grid.policy.parsed.fleetTransferBytesPerSecond);
}

export function transferWaitMs(grid: Grid, agent: Agent, nowMs: number): number {
  return Math.max(0, agent.transferReadyMs - nowMs, grid.transferReadyMs - nowMs);
}

export function transferBytesPerSecond(grid: Grid, agent: Agent): number {
  return Math.min(
    agent.rules.transferBytesPerSecond ?? Infinity,
    grid.policy.parsed.fleetTransferBytesPerSecond ?? Infinity,
  );
}
