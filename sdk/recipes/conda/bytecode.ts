// A toolkit is read-only, so Python could never keep what it compiles, and would compile every import at each start.
import { join } from 'node:path';
import { GridError } from '@idlegrid/basics';
import { isWindows, type PlatformName } from '@idlegrid/protocol';
import type { PackOptions } from '../../toolkit/archive.ts';
import { ownPlatform } from '../platforms.ts';
import { run, step } from '../steps.ts';
import type { Micromamba, Package } from './micromamba.ts';

interface Environment {
  packages: Package[];
  prefix: string;
  prefixOnPc: string;
  platform: PlatformName;
  micromamba: Micromamba;
}

/** Gives a note where it cannot be done. */
export async function compilePython(environment: Environment, options: PackOptions): Promise<string[]> {
  const { packages, prefix, prefixOnPc, platform } = environment;
  const version = packages.find(({ name }) => name === 'python')?.version.match(/^\d+\.\d+/)?.[0];
  if (version === undefined) return [];
  return step(`Compiling Python's files for ${platform}`, options, async () => {
    const home = platform === ownPlatform ? prefix : await installHere(version, environment);
    const note = `Python ${version}'s files for ${platform} cannot be compiled on this machine, so it will start slowly.`;
    if (home === undefined) return [note];
    const library = isWindows(platform) ? 'Lib' : 'lib';
    // With a hash that is never checked, a compiled file serves whatever date its source has, and costs no look at it.
    const flags = ['-f', '-q', '-j0', '--invalidation-mode', 'unchecked-hash', '-d', `${prefixOnPc}/${library}`];
    const python = join(home, process.platform === 'win32' ? 'python.exe' : 'bin/python');
    const args = ['-I', '-B', '-m', 'compileall', ...flags, '-x', String.raw`[/\\]tests[/\\]`, library];
    const ended = await run(python, args, { ...options, cwd: prefix, env: process.env });
    if (ended && /\[Errno (28|122)\]/.test(ended.stdout)) throw new GridError('The disk is full.');
    // Packages hold templates and samples that are no valid Python, and each is reported under three stars.
    return ended?.isOk || ended?.stdout.includes('***') ? [] : [note];
  });
}

/** Bytecode depends on the first two numbers of Python's version, and not on the platform. */
async function installHere(version: string, { prefix, micromamba }: Environment): Promise<string | undefined> {
  const solution = await micromamba.solve([`python=${version}`]);
  if ('whyNot' in solution) return undefined;
  await micromamba.install(solution.packages, `${prefix}-python`);
  return `${prefix}-python`;
}
