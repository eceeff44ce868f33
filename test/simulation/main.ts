// npm run simulate. docs/simulation.md explains its options.
import { parseArgs } from 'node:util';
import { parseDuration } from '@idlegrid/basics';
import { breakGuards } from './breaking.ts';
import { scenarios } from './scenarios/index.ts';
import { runSeed } from './seed.ts';
import { sharedDay } from './shared-day.ts';
import { runScenario } from './stage.ts';
import { measureWeek } from './week.ts';
import { measureWhatIf } from './what-if.ts';

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '100' },
    from: { type: 'string', default: '1' },
    trace: { type: 'boolean' },
    bail: { type: 'boolean' },
    week: { type: 'boolean' },
    long: { type: 'boolean', default: false },
    'hold-for': { type: 'string' },
    compress: { type: 'string' },
    shares: { type: 'boolean' },
    'what-if': { type: 'boolean' },
    pcs: { type: 'string', default: '100' },
    guards: { type: 'boolean' },
    scenarios: { type: 'boolean' },
    named: { type: 'string', default: '' },
  },
});

function wholeNumber(option: 'seeds' | 'from' | 'compress' | 'pcs', usual = ''): number {
  const text = values[option] ?? usual;
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  console.error(`--${option} takes a whole number from 1, not "${text}".`);
  process.exit(2);
}

async function runSeeds(from: number, seeds: number): Promise<boolean> {
  const counts = new Map<string, number>();
  let [ran, failed] = [0, 0];
  while (ran < seeds && !(values.bail && failed > 0)) {
    const seed = from + ran++;
    const world = await runSeed(seed, values.trace ? console.log : undefined);
    if (seed % 100 === 0 && (await runSeed(seed)).digest !== world.digest) world.fail('A second run differs.');
    for (const [event, count] of world.counts) counts.set(event, (counts.get(event) ?? 0) + count);
    if (world.violation) {
      failed++;
      console.log(
        `Seed ${seed} failed: ${world.violation}\n  Replay: npm run simulate -- --from ${seed} --seeds 1 --trace`,
      );
    }
    if (ran % 100 === 0) console.log(`${ran} seeds, ${failed} failed`);
  }
  const { user, system } = process.cpuUsage();
  console.log(
    Array.from(counts, ([event, count]) => `${event}: ${count}`)
      .sort()
      .join(', '),
  );
  console.log(
    `${ran} seeds from ${from}: ${failed} failed. ${((user + system) / 1e6 / ran).toFixed(3)} s of CPU a seed.`,
  );
  return failed === 0;
}

async function runScenarios(words: string): Promise<boolean> {
  const chosen = scenarios.filter(({ name }) => name.includes(words));
  let failed = 0;
  for (const scenario of chosen) {
    const { violation } = await runScenario(scenario, values.trace ? console.log : undefined);
    console.log(violation ? `Scenario "${scenario.name}" failed: ${violation}` : `Passed: ${scenario.name}`);
    if (violation) failed++;
    if (violation && values.bail) return false;
  }
  console.log(
    chosen.length > 0 ? `${chosen.length} scenarios: ${failed} failed.` : `No scenario's name has "${words}".`,
  );
  return chosen.length > 0 && failed === 0;
}

async function measureShares(): Promise<boolean> {
  const { violation } = await runScenario(sharedDay(wholeNumber('compress', '1'), console.log));
  if (violation) console.log(`The day failed: ${violation}`);
  return !violation;
}

function run(): boolean | Promise<boolean> {
  if (values.scenarios) return runScenarios(values.named);
  if (values.shares) return measureShares();
  if (values['what-if']) return measureWhatIf(wholeNumber('from'), wholeNumber('pcs'));
  if (values.week) {
    const { long: isLong, 'hold-for': holdFor } = values;
    const compression = wholeNumber('compress', isLong ? '100' : '600');
    const holdForMs = holdFor === undefined ? undefined : parseDuration(holdFor);
    return measureWeek({ seed: wholeNumber('from'), compression, isLong, holdForMs });
  }
  return values.guards ? breakGuards(values.named) : runSeeds(wholeNumber('from'), wholeNumber('seeds'));
}

process.exitCode = (await run()) ? 0 : 1;
