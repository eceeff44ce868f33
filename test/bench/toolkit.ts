// What a toolkit costs its author the first time and the second, and what its unpacking costs the person at the desk.
import { randomBytes } from 'node:crypto';
import { globSync, mkdirSync, mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { familyOf, numberIn, readTable, statOf } from '../../agent/platform/linux/proc.ts';
import { agentBin, idlegridBin } from '../support/processes.ts';
import { openOffice } from './courtesy/office.ts';
import { isKilled, openKeyboard } from './courtesy/yielding.ts';
import { cpuOf, median, sum } from './speed/meter.ts';
import { Stage } from './speed/stage.ts';

const MB = 2 ** 20;

/** It needs what the courtesy benchmark does. */
export async function benchToolkit(rounds = '20') {
  using work = mkdtempDisposableSync(join(tmpdir(), 'idlegrid-toolkit-'));
  const toolkit = join(work.path, 'toolkit');
  writeToolkit(toolkit);
  await timeJobs(toolkit, Math.ceil(Number(rounds) / 4));
  await timeUnpackingYields(toolkit, Number(rounds));
}

/** 300 MB in 7,500 files that pack to about a third, like Python with numpy. */
function writeToolkit(dir: string) {
  const write = (name: string, bytes: number) => {
    const content = Buffer.alloc(bytes);
    for (let offset = 0; offset < bytes; offset += 3072) randomBytes(1024).copy(content, offset);
    mkdirSync(join(dir, name, '..'), { recursive: true });
    writeFileSync(join(dir, name), content);
  };
  for (let number = 0; number < 7480; number++) write(`lib/package-${number % 600}/${number}.py`, 14 * 1024);
  for (let number = 0; number < 20; number++) write(`lib/library-${number}.so`, 10 * MB);
  mkdirSync(join(dir, 'bin'));
  writeFileSync(join(dir, 'bin/now'), '#!/bin/sh\nexec date +%s%3N\n', { mode: 0o755 });
}

const ioOf = (pid: number, field: 'rchar' | 'wchar') => numberIn(readTable(`/proc/${pid}/io`), field);

async function timeJobs(toolkit: string, rounds: number) {
  await using stage = new Stage();
  stage.env.XDG_CACHE_HOME = join(stage.dir, 'cache');
  await stage.startGrid(1);
  const { pid } = stage.coordinator;
  async function runJob(...words: string[]) {
    const [readBefore, startMs] = [ioOf(pid, 'rchar'), Date.now()];
    const row = await stage.node(
      idlegridBin,
      'run',
      '--range',
      '1..1',
      '--output',
      '-',
      '--output-format',
      'jsonl',
      ...words,
    );
    return { ms: Number(JSON.parse(row).output) - startMs, megabytes: (ioOf(pid, 'rchar') - readBefore) / MB };
  }
  const withToolkit = () => runJob('--toolkit', toolkit, '--', 'now');
  const first = await withToolkit();
  const [later, plain] = [[], []] as (typeof first)[][];
  for (let round = 0; round < rounds; round++) {
    later!.push(await withToolkit());
    plain!.push(await runJob('--', 'date', '+%s%3N'));
  }
  const print = (name: string, runs: (typeof first)[]) =>
    console.log(
      `  ${name.padEnd(30)}${(median(runs.map(({ ms }) => ms)) / 1000).toFixed(2)} s; the coordinator read ` +
        `${Math.max(...runs.map(({ megabytes }) => megabytes)).toFixed(2)} MB from sockets and files`,
    );
  console.log(`From the command's start to its first record's, with a toolkit of 300 MB; median of ${rounds}`);
  print('the first job', [first]);
  print('a later job (target 1 s)', later!);
  print('a job with no toolkit', plain!);
}

/** Each yield undoes the unpacking, so one job serves for all the rounds. */
async function timeUnpackingYields(toolkit: string, rounds: number) {
  await using stack = new AsyncDisposableStack();
  const office = await openOffice(stack, [process.execPath, agentBin]);
  const [agent] = await office.startPc('agent');
  using keyboard = await openKeyboard(office.displaySocket);
  await office.admin('run', '--range', '1..1', '--detach', '--toolkit', toolkit, '--', 'now');
  const isUnpacker = (pid: number) =>
    readTable(`/proc/${pid}/environ`).includes('IDLEGRID_UNPACK_BYTES') && ioOf(pid, 'wchar') > MB;
  const use = () => {
    const pids = familyOf(agent!).map(({ pid }) => pid);
    return { cpuMs: sum(pids.map((pid) => cpuOf(pid).ownMs)), bytes: sum(pids.map((pid) => ioOf(pid, 'wchar'))) };
  };
  const [stoppedMs, goneMs, cpuAfterMs, bytesAfter]: number[][] = [[], [], [], []];
  for (let round = 0; round < rounds; round++) {
    let unpacker: number | undefined;
    for (let tries = 0; !(unpacker = familyOf(agent!).findLast(({ pid }) => isUnpacker(pid))?.pid); tries++) {
      if (tries === 6000 || globSync('agent/cache/*-*[0-9]', { cwd: office.dir }).length > 0)
        throw new Error('No unpacking was caught');
      await pause(20);
    }
    await pause((round * 309) % 500);
    if (!statOf(unpacker)?.running) throw new Error('The unpacking ended with no input');
    const startMs = performance.now();
    keyboard.press();
    while (!isKilled(unpacker)) await pause(1);
    stoppedMs!.push(performance.now() - startMs);
    // Its last thread ends only once the disk has finished what that had asked for.
    while (statOf(unpacker)?.running) await pause(1);
    goneMs!.push(performance.now() - startMs);
    await pause(Math.max(30, startMs + 100 - performance.now()));
    const before = use();
    await pause(600);
    cpuAfterMs!.push(use().cpuMs - before.cpuMs);
    bytesAfter!.push(use().bytes - before.bytes);
  }
  const spread = (values: number[], unit: string) =>
    `${median(values).toFixed(1)} ${unit}, ${Math.max(...values).toFixed(1)} ${unit}`;
  console.log(`Input to unpacking stopped (target 100 ms), median and worst of ${rounds}: ${spread(stoppedMs!, 'ms')}`);
  console.log(`  to its process gone, with its last write: ${spread(goneMs!, 'ms')}`);
  console.log(`  in the 600 ms after that, the agent used ${spread(cpuAfterMs!, 'ms')} of a core`);
  console.log(
    `  and wrote ${spread(
      bytesAfter!.map((bytes) => bytes / 1024),
      'KB',
    )} to sockets and files`,
  );
}
