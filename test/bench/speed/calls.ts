// Calls that do nothing, so that only the cost of the queue is left.
import { describe, interleave, measure, median, megabytesOf } from './meter.ts';
import { installed, program, Stage } from './stage.ts';

const calls = 50_000;

async function startBoth(stage: Stage) {
  await stage.startGrid(2);
  if (!installed('redis-server')) return ['idlegrid'];
  await stage.startRedis();
  await stage.startWorker('calls');
  return ['idlegrid', 'bullmq'];
}

/** The client times itself, after a warm-up, and prints its figure. */
async function runClient(stage: Stage, name: string, mode: 'bulk' | 'one-by-one' | 'iterate', count: number) {
  let figure = 0;
  const measurement = await measure(
    async () => (figure = Number(await stage.node(program(`${name}-calls.js`), mode, String(count)))),
  );
  return { figure, ...measurement };
}

async function compare(mode: 'bulk' | 'one-by-one', count: number) {
  await using stage = new Stage();
  const names = await startBoth(stage);
  return await interleave(
    5,
    Object.fromEntries(names.map((name) => [name, () => runClient(stage, name, mode, count)])),
  );
}

export async function benchCalls() {
  const results = await compare('bulk', calls);
  const rateOf = (name: string) => median(results.get(name)!.map(({ figure }) => figure));
  console.log(`${calls} calls, submitted by the thousand and finished:`);
  for (const [name, runs] of results) {
    const cpu = median(runs.map(({ cpuMs }) => (1000 * cpuMs) / (1.1 * calls)));
    console.log(
      `  ${name.padEnd(10)}${rateOf(name).toFixed(0)} a second, ${cpu.toFixed(0)} µs of CPU each (${describe(runs.at(-1)!.cpuMsByRole, 'ms', 50)})`,
    );
  }
  if (results.has('bullmq'))
    console.log(`  ${(rateOf('idlegrid') / rateOf('bullmq')).toFixed(2)} times BullMQ (target 2)`);
}

export async function benchLatency() {
  console.log('One call on a warm, idle grid, from submit to result, median of 500 (target 10 ms):');
  for (const [name, runs] of await compare('one-by-one', 500))
    console.log(`  ${name.padEnd(10)}${median(runs.map(({ figure }) => figure)).toFixed(2)} ms`);
}

export async function benchWaiting(chains = '90000') {
  await using empty = new Stage();
  await using crowded = new Stage();
  for (const stage of [empty, crowded]) await stage.startGrid(2);
  await crowded.node(program('waiting-chains.js'), chains);
  const figuresOf = async (mode: 'bulk' | 'one-by-one', count: number) => {
    const runs = await interleave(5, {
      empty: () => runClient(empty, 'idlegrid', mode, count),
      crowded: () => runClient(crowded, 'idlegrid', mode, count),
    });
    return [...runs.values()].map((each) => median(each.map(({ figure }) => figure))) as [number, number];
  };
  const report = (title: string, unit: string, [without, beside]: number[]) =>
    console.log(
      `  ${title}: ${(beside! / without!).toFixed(2)} times (${beside!.toFixed(1)} ${unit} against ${without!.toFixed(1)})`,
    );
  console.log(`A call's time while ${chains} chains wait for a pool with no PC, against an empty grid (target 1.2):`);
  report(
    'by the thousand',
    'µs',
    (await figuresOf('bulk', 20_000)).map((perSecond) => 1e6 / perSecond),
  );
  report('one by one', 'ms', await figuresOf('one-by-one', 300));
}

export async function benchHistory() {
  await using stage = new Stage();
  await stage.startGrid(2);
  const microsecondsPerCall = async () => {
    const runs = await interleave(3, { idlegrid: () => runClient(stage, 'idlegrid', 'bulk', 20_000) });
    return median(runs.get('idlegrid')!.map(({ figure }) => 1e6 / figure));
  };
  const before = await microsecondsPerCall();
  const megabytes = [];
  for (const children of [100_000, 1_000_000]) {
    await runClient(stage, 'idlegrid', 'iterate', children);
    megabytes.push(megabytesOf(stage.coordinator.pid));
  }
  const after = await microsecondsPerCall();
  console.log(
    `The coordinator's peak memory after an iterator of 100,000 children, and of a million: ${megabytes.map((each) => `${each.toFixed(0)} MB`).join(', ')}`,
  );
  console.log(`Time per call with a million finished jobs stored: ${(after / before).toFixed(2)} times (target 1.2)`);
}
