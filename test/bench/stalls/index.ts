// How long the coordinator keeps others waiting while it does something large. `stalls:delete:0.1` runs one load, at
// a tenth of its size. The largest needs 3 GB of disk.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { idlegridBin } from '../../support/processes.ts';
import { cpuOf, megabytesOf } from '../speed/meter.ts';
import { Stage } from '../speed/stage.ts';
import { loads } from './loads.ts';
import { addTask } from './rows.ts';

export async function benchStalls(only?: string, scale = '1') {
  if (only && !Object.hasOwn(loads, only))
    throw new Error(`There is no load ${only}. Choose from: ${Object.keys(loads).join(', ')}.`);
  console.log('The longest wait of an order that is sent again and again (target 100 ms, and no agent dropped):');
  for (const name of only ? [only] : Object.keys(loads)) await measureLoad(name, Number(scale));
}

async function measureLoad(name: string, scale: number) {
  const load = loads[name]!((full) => Math.ceil(full * scale));
  await using stage = new Stage();
  const file = join(stage.dir, 'grid/idlegrid.db');
  await stage.startCoordinator();
  await stage.coordinator.kill('SIGTERM');
  withDatabase(file, (database) => {
    database.pragma('journal_mode = delete');
    addTask(database, 'used');
    load.fill?.(database);
  });

  await stage.startCoordinator();
  const agent = await stage.startAgent('pc', 1);
  const waiting = ['run', '--exec', 'cat', '--range', '1..1', '--pool', 'none', '--detach'];
  const id = (await stage.node(idlegridBin, ...waiting)).trim();
  const order = () => stage.api.call('controlJob', { id, body: { action: 'prioritise', priority: 1 } });
  await order();
  const untilNone = async (query: string) => {
    while (withDatabase(file, (database) => database.prepare(query).pluck().get()) !== 0) await pause(200);
  };

  await load.prepare?.({ stage, untilNone });
  for (const [title, act] of Object.entries(load.acts)) {
    const { pid } = stage.coordinator;
    const [startMs, cpuBeforeMs, logged] = [performance.now(), cpuOf(pid).ownMs, agent.stderr.length];
    const { longestMs, busiestMs } = await longestWaitDuring(() => act({ stage, untilNone }), order, pid);
    const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;
    const cost = `${seconds(performance.now() - startMs)}, ${seconds(cpuOf(pid).ownMs - cpuBeforeMs)} of CPU`;
    const { state } = (await stage.api.call('listAgents', {})).find((each) => each.name === 'pc')!;
    const dropped = state === 'offline' || agent.stderr.slice(logged).includes('Connected as');
    console.log(
      `  ${longestMs.toFixed(0).padStart(6)} ms (${busiestMs.toFixed(0)} of the writer's own), agent ${dropped ? 'DROPPED' : 'kept'}: ${title} (${cost}, ${megabytesOf(pid).toFixed(0)} MB)`,
    );
  }
}

function withDatabase<T>(file: string, use: (database: Sqlite.Database) => T) {
  const database = new Sqlite(file);
  try {
    return use(database);
  } finally {
    database.close();
  }
}

/** The time for which a process's main thread has computed. */
const threadMsOf = (pid: number) => Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8')) / 1e6;

/**
 * A refusal counts as waiting, until an order gets through. `busiestMs` is the most that the coordinator computed
 * during one wait, which a busy machine or a slow disk changes less.
 */
async function longestWaitDuring(act: () => Promise<unknown>, order: () => Promise<unknown>, pid: number) {
  let [longestMs, busiestMs, isOver] = [0, 0, false];
  const probe = async () => {
    while (!isOver) {
      const [askedMs, computedMs] = [performance.now(), threadMsOf(pid)];
      while (
        !(await order().then(
          () => true,
          () => isOver,
        ))
      )
        await pause(5);
      longestMs = Math.max(longestMs, performance.now() - askedMs);
      busiestMs = Math.max(busiestMs, threadMsOf(pid) - computedMs);
      await pause(5);
    }
  };
  await Promise.all([probe(), act().finally(() => (isOver = true))]);
  return { longestMs, busiestMs };
}
