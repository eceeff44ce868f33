// Shows that the checks bite: each guard is broken in a copy of the source, where a seed must then fail.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const root = join(import.meta.dirname, '../..');
const seedsTried = 500;

export const guards = [
  {
    name: 'only records without an outcome are stored',
    file: 'coordinator/work/outcomes.ts',
    sound: 'backlog.done.gapsIn(piece)',
    broken: '[piece]',
  },
  {
    name: 'a resent piece is not charged again',
    file: 'coordinator/work/outcomes.ts',
    sound: 'piece.first < lease.next',
    broken: 'false',
  },
  {
    name: 'nothing is acknowledged before its commit',
    file: 'coordinator/work/outcomes.ts',
    sound: "fleet.send(agent, { type: 'answer', lease: id, first, refusal })",
    broken: "agent.connection.wire.send(encodeFrames([{ type: 'answer', lease: id, first, refusal }])[0])",
    imports: "import { encodeFrames } from '@idlegrid/protocol';",
  },
  {
    name: 'a yield is no failure',
    file: 'agent/core/slots.ts',
    sound: 'chunk.yielded()',
    broken: "({ cause: 'crashed', error: { name: 'Crash', message: 'It was killed.' }, alone: true })",
  },
  {
    name: 'runners are killed when the policy says so',
    file: 'agent/core/slots.ts',
    sound: 'slot.stop((chunk) => chunk.yielded())',
    broken: 'void slot',
  },
  {
    name: "a lease's unreported records are queued again",
    file: 'coordinator/work/leases.ts',
    sound: 'this.#backlogs.requeue(job, restOf(lease))',
    broken: 'this.#backlogs.review(job)',
  },
];

export function breakGuards(): boolean {
  const caught = guards.filter(({ name, ...guard }) => {
    const failure = /^Seed \d+ failed.*/m.exec(runBroken(guard))?.[0];
    console.log(`Without the guard that ${name}:\n  ${failure ?? `None of ${seedsTried} seeds failed.`}`);
    return failure;
  });
  return caught.length === guards.length;
}

function runBroken({ file, sound, broken, imports = '' }: Omit<(typeof guards)[number], 'name'>): string {
  using parts = new DisposableStack();
  const copy = parts.adopt(mkdtempSync(join(tmpdir(), 'idlegrid-guard-')), (path) => rmSync(path, { recursive: true }));
  for (const path of ['package.json', 'agent/core', 'coordinator', 'test/simulation'])
    cpSync(join(root, path), join(copy, path), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'), 'junction');
  writeFileSync(join(copy, file), imports + readFileSync(join(root, file), 'utf8').replace(sound, broken));
  const args = [join(copy, 'test/simulation/main.ts'), '--seeds', String(seedsTried), '--bail'];
  return spawnSync(process.execPath, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).stdout;
}
