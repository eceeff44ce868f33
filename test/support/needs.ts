import { spawnSync } from 'node:child_process';
import { describe, test } from 'vitest';

/** A suite that needs system programs. Without them it is skipped by name, except under CI, where it fails. */
export function describeNeeding(programs: string[], name: string, suite: () => void) {
  const missing = programs.filter((program) => spawnSync('sh', ['-c', 'command -v "$0"', program]).status !== 0);
  if (missing.length === 0) return describe(name, suite);
  const title = `${name} (needs ${missing.join(', ')})`;
  if (!process.env.CI) {
    console.warn(`Skipped: ${title}`);
    return describe.skip(title, suite);
  }
  return test(title, () => {
    throw new Error(`CI must run every suite. Add the package for ${missing.join(', ')} to .ci/packages.`);
  });
}

/** The same for one test. */
export function testNeeding(programs: string[], name: string, body: () => Promise<void>) {
  describeNeeding(programs, name, () => test('holds', body));
}
