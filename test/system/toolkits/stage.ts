import { execFileSync } from 'node:child_process';
import { globSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import type { TestGrid } from '../../support/grid.ts';
import { ScriptedAgent } from '../../support/scripted-agent.ts';

export const own = `linux-${process.arch}`;
export const otherArch = process.arch === 'x64' ? 'arm64' : 'x64';

/** A folder for all tests of a file, so that they share what is slow to make. */
export function sharedDir() {
  const dir = mkdtempSync(join(tmpdir(), 'idlegrid é-'));
  afterAll(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** The coordinator remembers a PC of that kind, which is now switched off. */
export async function addAbsentPc(grid: TestGrid, os: string, arch: string, pools: string[] = []) {
  const agent = await ScriptedAgent.enrol(grid, `${os}-${arch}`, pools);
  await agent.connect({ hello: { machine: { release: 'test', os, arch, cores: 4, memoryBytes: 2 ** 33 } } });
  agent.socket.close();
  await agent.closed;
}

/** What the cache holds of each toolkit. */
export function builtIn(cache: string) {
  return globSync('idlegrid/recipes/*/toolkit.tgz', { cwd: cache }).map((path) => {
    const archive = join(cache, path);
    const { value } = JSON.parse(readFileSync(join(archive, '../value.json'), 'utf8'));
    const tar = (...args: string[]) => execFileSync('tar', ['-f', archive, ...args], { maxBuffer: 2 ** 28 });
    return {
      ...(value.build ?? value),
      names: () => tar('-t').toString().split('\n'),
      read: (name: string) => tar('-xO', '--occurrence', name),
    };
  });
}
