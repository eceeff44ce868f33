// What held work costs the person at the desk. It looks from outside, through /proc.
import { freemem } from 'node:os';
import { setTimeout as pause } from 'node:timers/promises';
import { longRecordMs } from '@idlegrid/protocol';
import { listEntries, readTable, statOf } from '../../../agent/platform/linux/proc.ts';
import type { Office } from './office.ts';
import { openKeyboard, spinningTask, timeWhile } from './yielding.ts';

const MB = 2 ** 20;
const SIGSTOP_PENDING = 1n << 18n;
/** The policy's floor is put this far below what is free, and a program then takes that. */
const marginBytes = 256 * MB;
const holding = { hold_for: '1h', hold_memory: '100%' };

/** A starved process stops only at its next turn on a core, but runs none of its own code until then. */
function isFrozen(pid: number) {
  const pending = /^ShdPnd:\s*(\w+)/m.exec(readTable(`/proc/${pid}/status`))?.[1] ?? '0';
  const isStopping = (thread: string) => /^State:\s*T/m.test(readTable(`/proc/${pid}/task/${thread}/status`));
  return (BigInt(`0x${pending}`) & SIGSTOP_PENDING) !== 0n || listEntries(`/proc/${pid}/task`).some(isStopping);
}

async function longTask(agent: number) {
  const task = await spinningTask(agent);
  await pause(longRecordMs);
  return task;
}

/** One record is frozen again and again. */
export async function timeFreezes(office: Office, agent: number, rounds: number) {
  await office.applyPolicy(holding);
  using keyboard = await openKeyboard(office.displaySocket);
  const task = await longTask(agent);
  const frozenMs: number[] = [];
  for (let round = 0; round < rounds; round++) {
    if ((await spinningTask(agent)) !== task) throw new Error('The task was not held');
    await pause(100 + ((round * 618) % 1000));
    const startMs = performance.now();
    keyboard.press();
    frozenMs.push(await timeWhile(() => !isFrozen(task), startMs, 10_000));
    await timeWhile(() => !statOf(task)?.stopped, startMs, 10_000);
  }
  return frozenMs;
}

/** Leaves a record held, on a PC that stays in use. */
export async function holdTask(office: Office, agent: number) {
  await office.applyPolicy(holding);
  const task = await longTask(agent);
  using keyboard = await openKeyboard(office.displaySocket);
  await office.applyPolicy({ ...holding, idle_after: '1h' });
  keyboard.press();
  await pause(1000);
  if (!statOf(task)?.stopped) throw new Error('The task is not held');
  return task;
}

/** From the moment at which free memory falls below the policy's floor. */
export async function timeGivingUp(office: Office, agent: number, rounds: number) {
  const freedMs: number[] = [];
  for (let round = 0; round < rounds; round++) {
    const task = await holdTask(office, agent);
    const floorBytes = freemem() - marginBytes;
    await office.applyPolicy({ ...holding, idle_after: '1h', keep_free_memory: `${floorBytes}B` });
    await pause(500 + ((round * 618) % 1000));
    if (!statOf(task)?.stopped) throw new Error('The task was given up before its memory was needed');
    const taken = new ArrayBuffer(4 * marginBytes, { maxByteLength: 4 * marginBytes });
    // It goes a little past the floor, as free memory never stands still.
    const fillTo = (freeBytes: number) => {
      for (; freemem() > freeBytes && filled < taken.byteLength; filled += MB)
        new Uint8Array(taken, filled, MB).fill(1);
    };
    let filled = 0;
    fillTo(floorBytes);
    const startMs = performance.now();
    fillTo(floorBytes - marginBytes / 4);
    freedMs.push(await timeWhile(() => statOf(task)?.running === true, startMs, 10_000));
    taken.resize(0);
  }
  return freedMs;
}
