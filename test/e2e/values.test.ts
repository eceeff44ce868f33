// Values and errors from end to end, as a user meets them: on the machine's own Node, which may be as old as 20.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { idlegridBin } from '../support/processes.ts';
import { UserShell } from '../support/user-shell.ts';

function shellWith(files) {
  const shell = new UserShell();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(shell.dir, name), content);
  const lines = (name) => readFileSync(join(shell.dir, name), 'utf8').split('\n').slice(0, -1);
  return { shell, lines };
}

test('an error that was not awaited rejects its own record and no other, with its code and cause', async () => {
  const { shell, lines } = shellWith({
    'task.mjs': `async function check(n) {
        if (n % 5 === 0) throw Object.assign(new Error('bad ' + n, { cause: new RangeError('why') }), { code: 'E5' });
      }
      export default (n) => { check(n); return n; };`,
  });
  const args = 'run task.mjs --local --range 1..10 --retries 0 --output out.jsonl'.split(' ');
  const { status, stderr } = await shell.run([idlegridBin, ...args]);
  expect([status, lines('out.jsonl').map(Number)]).toEqual([3, [1, 2, 3, 4, 6, 7, 8, 9]]);
  expect(lines('out.jsonl.rejects.jsonl').map((line) => JSON.parse(line))).toEqual(
    [5, 10].map((n) => ({
      line: n,
      error: `bad ${n}`,
      code: 'E5',
      cause: { name: 'RangeError', message: 'why' },
      record: n,
    })),
  );
  expect(stderr).toContain('Caused by: RangeError: why');
});

test('a job stays for its timers, while its one slot goes on with other chunks', async () => {
  const { shell } = shellWith({
    // The first timer can throw only once the last chunk has run, and the others keep every chunk from ending.
    'task.mjs': `let last; const check = () => { if (last === 500) throw new Error('late'); setTimeout(check, 20); };
      export default (n) => { last = n; n === 1 ? check() : setTimeout(() => {}, 300_000); return n; };`,
  });
  const args = 'run task.mjs --local --slots 1 --range 1..500 --output out.jsonl'.split(' ');
  const { status, stderr } = await shell.run([idlegridBin, ...args]);
  expect([status, stderr]).toEqual([1, expect.stringMatching(/too late to reject a record: late/)]);
});

test('through the SDK, numbers keep their types and errors their detail', async () => {
  const { shell } = shellWith({
    'tasks.mjs': `export const multiply = (a, b) => a * b;
      export const add = (a, b) => a + b;
      export const count = (n) => (n < 2n ? { state: n + 1n } : null);
      export const same = (value) => value;
      export function fail() { throw Object.assign(new Error('no', { cause: new Error('why') }), { code: 'E1' }); }`,
    'main.mjs': `import assert from 'node:assert/strict';
      import { chain, Grid, group, iterator, map } from ${JSON.stringify(new URL('../../dist/index.js', import.meta.url))};
      const grid = await Grid.local();
      const { multiply, add, count, same, fail } = await grid.load('tasks.mjs');
      const sums = group(chain(multiply(1e8, 1e8), add(2)), chain(multiply(2n, 3n), add(1n)), iterator(count, 0n));
      assert.deepEqual(await (await grid.submit(sums)).result(), [1e16 + 2, 7n, 2n]);
      const results = [];
      for await (const each of (await grid.submit(chain(same([1n, 1e16]), map(same)))).results()) results.push(each);
      assert.deepEqual(results, [1n, 1e16]);
      assert.throws(() => same({ keys: new Map().keys() }), /a Map Iterator \\(at "keys"\\)/);
      const error = await (await grid.submit(fail().with({ retries: 0 }))).result().catch((thrown) => thrown);
      assert.deepEqual([error.code, error.cause?.message], ['E1', 'why']);
      await grid.close();`,
  });
  expect(await shell.run(['node', 'main.mjs'])).toMatchObject({
    status: 0,
    stderr: expect.not.stringContaining('Error'),
  });
});
