import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { upTo } from '../support/client.ts';
import { startGrid, type TestGrid } from '../support/grid.ts';
import { describeNeeding } from '../support/needs.ts';
import { pcMark, startMarkedAgent } from '../support/odd-pc.ts';

const jsonLines = (text: string) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

async function progressPast(grid: TestGrid, id: string, records: number) {
  await expect.poll(async () => (await grid.job(id)).done).toBeGreaterThan(records);
}

describeNeeding(['bwrap'], 'faults', () => {
  test('killed and frozen agents and a killed coordinator change no byte of the output', async () => {
    const grid = await startGrid();
    const people = upTo(12_000).map((n) => ({ id: String(n).padStart(6, '0'), name: `person ${n}` }));
    grid.write('people.csv', `id,name\n${people.map(({ id, name }) => `${id},${name}\n`).join('')}`);
    grid.write(
      'task.ts',
      `export default function ({ id, name }) {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
        return Number(id) % 7 === 0 ? undefined : { id, name: name.toUpperCase() };
      }`,
    );
    const [killed, frozen] = await Promise.all(['killed', 'frozen'].map((name) => grid.startAgent({ name })));
    const run = grid.start(['run', 'task.ts', '--input', 'people.csv', '--output', 'out.csv']);
    const id = (await run.says(/Job (\w+) is submitted/))[1]!;

    await progressPast(grid, id, 500);
    frozen!.signal('SIGSTOP');
    await killed!.kill();
    await grid.startAgent({ name: 'steady', slots: 2 });
    await progressPast(grid, id, 2500);
    await grid.startAgent({ name: 'killed' });
    await grid.coordinator.kill();
    await grid.serve();
    const { done, state } = await grid.job(id);
    expect(done).toBeGreaterThan(2500);
    expect(state).not.toBe('done');
    frozen!.signal('SIGCONT');

    expect((await run.ended).status).toBe(0);
    const kept = people.filter((person) => Number(person.id) % 7 !== 0);
    expect(grid.read('out.csv')).toBe(`id,name\n${kept.map((p) => `${p.id},${p.name.toUpperCase()}\n`).join('')}`);
    expect(await grid.job(id)).toMatchObject({
      total: 12_000,
      results: kept.length,
      skipped: 12_000 - kept.length,
      rejected: 0,
    });
  });

  test('an upload carries on through a restart of the coordinator', async () => {
    const grid = await startGrid();
    grid.write('task.ts', 'export default (n) => n + 1;');
    await grid.startAgent();
    const run = grid.start(['run', 'task.ts', '--input', '-', '--input-format', 'jsonl', '--output', 'out.jsonl'], {
      input: false,
    });
    run.child.stdin.write('1\n2\n');
    const id = (await run.says(/Job (\w+) is submitted/))[1]!;
    await progressPast(grid, id, 1);
    expect(await grid.job(id)).toMatchObject({ done: 2, totalIsFinal: false });

    await grid.coordinator.kill();
    run.child.stdin.end('3\n4\n');
    await grid.serve();
    expect((await run.ended).status).toBe(0);
    expect(grid.read('out.jsonl')).toBe('2\n3\n4\n5\n');
  });

  test.for([
    ['throws', 'throw new Error("no address")', /no address/],
    ['hangs', 'for (;;);', /timeout|took/i],
    ['exits', 'process.exit(7)', /7/],
    ['exhausts memory', 'for (const kept = []; ; ) kept.push(Buffer.alloc(2 ** 24, 1))', /memory/],
  ] as const)('a record that %s is rejected alone', async ([what, fault, error]) => {
    const grid = await startGrid();
    grid.write('task.ts', `export default function (n) {\n  if (n === 317) { ${fault}; }\n  return n * 2;\n}`);
    await Promise.all([grid.startAgent(), grid.startAgent()]);
    const limits = ['--retries', '1', '--memory', '128MB', '--timeout', what === 'hangs' ? '2s' : '1m'];
    const { status } = await grid.run(['run', 'task.ts', '--range', '1..1000', '--output', 'out.jsonl', ...limits]);

    expect(status).toBe(3);
    expect(jsonLines(grid.read('out.jsonl'))).toEqual(
      upTo(1001)
        .filter((n) => n !== 0 && n !== 317)
        .map((n) => n * 2),
    );
    expect(jsonLines(grid.read('out.jsonl.rejects.jsonl'))).toEqual([
      { line: 317, record: 317, error: expect.stringMatching(error) },
    ]);
  });

  test('a record on which a program fails is found by halves', async () => {
    const grid = await startGrid();
    await grid.startAgent({ slots: 2 });
    const program = 'while read n; do [ $n = 41 ] && exit 9; echo $((n * 2)); done';
    const { status } = await grid.run(['run', '--exec', program, '--range', '1..100', '--output', 'out.jsonl']);
    expect(status).toBe(3);
    expect(jsonLines(grid.read('out.jsonl'))).toEqual(
      upTo(101)
        .filter((n) => n !== 0 && n !== 41)
        .map((n) => n * 2),
    );
    expect(jsonLines(grid.read('out.jsonl.rejects.jsonl'))).toMatchObject([{ record: 41 }]);
  });

  test.for([
    ['throws', 'throw new Error("broken PC")'],
    ['crashes', 'process.exit(1)'],
  ])('a PC on which every record %s causes no rejection, and is benched', async ([, fault]) => {
    const grid = await startGrid();
    grid.write(
      'task.ts',
      `export default async function (n) {
        if (${pcMark} === 7) ${fault};
        await new Promise((resolve) => setTimeout(resolve, 10));
        return n;
      }`,
    );
    await startMarkedAgent(grid, 'bad', 7);
    await startMarkedAgent(grid, 'good', 22);
    const run = grid.start(['run', 'task.ts', '--input', '-', '--input-format', 'jsonl', '--output', 'out.jsonl'], {
      input: false,
    });
    let sent = 0;
    await expect
      .poll(
        async () => {
          // More than one chunk's worth, or the good PC might be given every record.
          for (let left = 12; left > 0; left--) run.child.stdin.write(`${sent++}\n`);
          return (await grid.agent('bad'))!.reason;
        },
        { interval: 300 },
      )
      .toMatch(/benched/);
    run.child.stdin.end();

    expect((await run.ended).status).toBe(0);
    expect(jsonLines(grid.read('out.jsonl'))).toEqual(upTo(sent));
    expect((await grid.agent('good'))!.reason).not.toMatch(/benched/);
  });

  test("a task can read neither the agent's folder nor a home folder, nor reach a listener", async () => {
    const grid = await startGrid();
    const agent = await grid.startAgent({ env: { AGENT_SECRET: 'hidden' } });
    const home = mkdtempSync(join(homedir(), '.idlegrid-test-'));
    onTestFinished(() => rmSync(home, { recursive: true }));
    writeFileSync(join(home, 'diary'), 'private');
    let connections = 0;
    const listener = createServer((socket) => (connections++, socket.destroy())).listen(0, '127.0.0.1');
    onTestFinished(() => void listener.close());
    await once(listener, 'listening');

    const paths = [
      agent.dataDir,
      join(agent.dataDir, readdirSync(agent.dataDir)[0]!),
      join(home, 'diary'),
      grid.dataDir,
    ];
    expect(paths.every(existsSync)).toBe(true);
    grid.write(
      'task.ts',
      `import { existsSync } from 'node:fs';
      import { connect } from 'node:net';
      export default async () => ({
        seen: ${JSON.stringify(paths)}.filter((path) => existsSync(path)),
        secret: process.env.AGENT_SECRET ?? null,
        reached: await new Promise((resolve) =>
          connect(${(listener.address() as AddressInfo).port}, '127.0.0.1', () => resolve(true)).on('error', () => resolve(false))),
      });`,
    );
    const { stdout, stderr } = await grid.run([
      'run',
      'task.ts',
      '--range',
      '1..1',
      '--output',
      '-',
      '--output-format',
      'jsonl',
    ]);
    expect(JSON.parse(stdout), stderr).toEqual({ seen: [], secret: null, reached: false });
    expect(connections).toBe(0);
  });
});
