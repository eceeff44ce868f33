// A job that a fault is sure to meet halfway: its input stays open until the test says so.
import { expect } from 'vitest';
import type { TestGrid } from './grid.ts';

const count = 600;
const slowSquare = `export default async (n: number) => {
  await new Promise((done) => setTimeout(done, 10));
  return { n, square: n * n };
};`;

export async function startMidwayJob(grid: TestGrid) {
  const numbers = Array.from({ length: count }, (_, n) => n);
  const linesOf = (values: unknown[]) => values.map((value) => `${JSON.stringify(value)}\n`).join('');
  grid.write('square.ts', slowSquare);
  const run = grid.start(['run', 'square.ts', '--input', '-', '--input-format', 'jsonl', '--output', 'out.jsonl'], {
    input: false,
  });
  run.child.stdin.write(linesOf(numbers.slice(0, -100)));
  const [, id] = await run.says(/Job (\w{16}) is submitted/);
  const isMidway = ({ done, total }: { done: number; total: number }) => done >= 20 && total === count - 100;
  await expect.poll(() => grid.job(id!)).toSatisfy(isMidway);
  return {
    id: id!,
    run,
    expected: linesOf(numbers.map((n) => ({ n, square: n * n }))),
    endInput: () => void run.child.stdin.end(linesOf(numbers.slice(-100))),
  };
}
