// The code of the stored jobs. The archives hold it as the release bundled it.
/* oxlint-disable typescript/unbound-method */
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { call, context } from 'idlegrid/task';

export const square = (n: number) => n * n;
export const add = (a: number, b: number) => a + b;
export const offset = () => new Date(0).getTimezoneOffset();

export function fail() {
  throw new RangeError('out of paper');
}

export async function sum(numbers: AsyncIterable<number>) {
  let total = 0;
  for await (const n of numbers) total += n;
  return total;
}

export function greet({ name, town }: { name: string; town: string }) {
  const { params, file } = context();
  if (name === 'Bob') return undefined;
  if (!town) throw new Error(`${name} has no town`);
  console.log(`greeting ${name}`);
  return { name, greeting: `${params.greeting} ${town}${readFileSync(file('mark.txt'), 'utf8')}` };
}

/** Record 3 is rejected at once, 5 fails at each attempt, and 7 leaves a checkpoint for a month later. */
export function uneven(n: number) {
  const { restored, checkpoint, restart } = context();
  if (n === 3) return NaN;
  if (n === 5) throw new Error('five again');
  if (n !== 7) return n;
  if (restored) return restored;
  checkpoint({ saved: 'seven' });
  return restart({ delay: 30 * 86_400_000 });
}

/** Record 1 is slow enough to be reported alone. Record 2 leaves time to stop the coordinator, and record 3 to stop the agent. */
export async function stamp(n: number) {
  await sleep({ 1: 200, 2: 5000, 3: 700 }[n] ?? 0);
  return { n, at: Date.now() };
}

/** From the third on, its children need a PC of the pool `later`. Its last state is 4. */
export function step(next: number) {
  return next < 4 ? { state: next + 1, jobs: [call(square, next).with(next < 2 ? {} : { pool: 'later' })] } : null;
}
