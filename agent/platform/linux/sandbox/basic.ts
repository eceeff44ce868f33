// The basic level: Node's permission model and a scratch folder on disk. A command gets no confinement but the limits.
import { randomInt } from 'node:crypto';
import { constants } from 'node:fs';
import { chmod, copyFile, lstat, mkdir, readdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { allPids, readTable, statOf } from '../proc.ts';
import { remembered } from '../remembered.ts';
import { quote } from './keeper.ts';
import type { Enclosure, Setting } from './level.ts';

const scratchCheckMs = 500;
const straySearchMs = 1000;
const blockBytes = 512;

export async function encloseBasically(setting: Setting): Promise<Enclosure> {
  const { confinement, treeDir, keeper } = setting;
  const { start } = confinement;
  const scratchDir = join(treeDir, 'scratch');
  const startDir = join(scratchDir, 'task');
  await mkdir(startDir, { recursive: true });
  await copyFiles(confinement.files, startDir);
  const quotaBytes = confinement.scratchBytes + (await sizeOf(scratchDir));

  const isCommand = 'command' in start;
  // Such a command is the user's own, and expects the user's programs.
  const inherited = isCommand ? { PATH: process.env.PATH, HOME: process.env.HOME } : {};
  const env = { HOME: scratchDir, TMPDIR: scratchDir, LANG: 'C.UTF-8', ...inherited, ...confinement.env };
  const mark = `${keeper.pid}${randomInt(1e9, 1e10)}`;
  if (isCommand) keeper.atEnd(killMarked);
  const program = isCommand
    ? ['/bin/sh', '-c', start.command]
    : runnerCommand(setting, start.runner.nodeOptions, scratchDir);
  const script = [
    `prlimit --pid $$ --locks=${mark}:`,
    `cd ${quote(startDir)} && unset OLDPWD`,
    ...Object.entries(env).flatMap(([name, value]) =>
      value === undefined ? [] : `export ${quote(`${name}=${value}`)}`,
    ),
    `exec ${program.map(quote).join(' ')}`,
  ];
  const isFull = watchSize(scratchDir, quotaBytes);
  const lastMarked = remembered(() => (isCommand ? marked(mark) : []), straySearchMs);
  return {
    strays: () => marked(mark, lastMarked()),
    script: script.join('\n'),
    victims: (family) => [...family.slice(1).map(({ pid }) => pid), ...(isCommand ? marked(mark) : [])],
    scratch: () => ({ isFull: isFull(), memoryBytes: 0 }),
  };
}

/**
 * With no namespace, a daemon that a command starts leaves its family. It keeps its limit on file locks, though, which
 * Linux has ignored since 2.4 and shows in /proc. So each tree has its own, which begins with its keeper's pid.
 */
function marked(mark: string, among = allPids()): number[] {
  return among.filter((pid) => readTable(`/proc/${pid}/limits`).includes(` ${mark} `) && statOf(pid)?.running);
}

/** The same search in shell text, for a keeper whose agent has died. */
const killMarked = String.raw`kill -KILL $(grep -ls "^Max file locks *$$[0-9]\{10\} " /proc/[0-9]*/limits | cut -d/ -f3)`;

function runnerCommand({ runtime, confinement }: Setting, nodeOptions: string[], scratchDir: string): string[] {
  const permissions = [
    '--permission',
    ...[...runtime.files, scratchDir].map((path) => `--allow-fs-read=${path}`),
    `--allow-fs-write=${scratchDir}`,
    ...(confinement.network ? ['--allow-net', '--disable-warning=ExperimentalWarning'] : []),
  ];
  return [runtime.executable, ...runtime.args([...permissions, ...nodeOptions])];
}

/** Copies, because a task could write to the agent's cache through a link. */
async function copyFiles(files: Setting['confinement']['files'], startDir: string): Promise<void> {
  for (const { name, source } of files) {
    const copy = join(startDir, name);
    await mkdir(dirname(copy), { recursive: true });
    await copyFile(source, copy, constants.COPYFILE_FICLONE);
    await chmod(copy, (await stat(source)).mode & 0o500);
  }
}

/** Answers from the last measurement, and begins the next when that one is old. */
function watchSize(dir: string, quotaBytes: number): () => boolean {
  let isFull = false;
  let dueMs = 0;
  const measure = async (): Promise<void> => {
    dueMs = Infinity;
    isFull = (await sizeOf(dir)) > quotaBytes;
    dueMs = performance.now() + scratchCheckMs;
  };
  return () => {
    if (performance.now() >= dueMs) void measure();
    return isFull;
  };
}

/** Files come and go while this counts them. */
async function sizeOf(path: string): Promise<number> {
  const entry = await lstat(path).catch(() => undefined);
  let bytes = (entry?.blocks ?? 0) * blockBytes;
  const names = entry?.isDirectory() ? await readdir(path).catch(() => []) : [];
  for (const name of names) bytes += await sizeOf(join(path, name));
  return bytes;
}
