import { createHash } from 'node:crypto';
import { expect } from 'vitest';
import { upTo } from '../../support/client.ts';
import type { TestGrid } from '../../support/grid.ts';

/** Its results are hard to compress, and it mostly waits, so that the faults get the CPU. */
const resultOf = (n: number) => createHash('shake256', { outputLength: 300 }).update(String(n)).digest('base64');

export function writeSlowJob(grid: TestGrid, records: number, msPerRecord: number) {
  grid.write(
    'task.ts',
    `import { createHash } from 'node:crypto';
    export default function (n) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${msPerRecord});
      return createHash('shake256', { outputLength: 300 }).update(String(n)).digest('base64');
    }`,
  );
  return {
    args: ['run', 'task.ts', '--range', `0..${records - 1}`, '--output', 'out.txt', '--retries', '0'],
    async expectWhole(ending: Promise<{ status: unknown; stderr: string }>) {
      const { status, stderr } = await ending;
      expect(status, stderr).toBe(0);
      expect(
        grid.read('out.txt') ===
          upTo(records)
            .map((n) => `${resultOf(n)}\n`)
            .join(''),
      ).toBe(true);
    },
  };
}
