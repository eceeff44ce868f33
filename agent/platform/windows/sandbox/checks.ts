// What `doctor` tries besides the probe. Windows can accept a limit and not enforce it, so each is put to the test.
import { text } from 'node:stream/consumers';
import { messageOf } from '@idlegrid/basics';
import type { Check, Confinement, Ending, Sandbox } from '../../platform.ts';

type Starter = Pick<Sandbox, 'start'>;

const patienceMs = 30_000;
/** Enough for Windows to create the process, and too little for Node to start in it. */
const tooLittleBytes = 8 * 2 ** 20;
const remedy = 'Look for a block in the log of the antivirus program, and in that of AppLocker.';

export async function checkSandbox(sandbox: Starter): Promise<Check[]> {
  return [await checkMemoryLimit(sandbox), ...(await checkCommands(sandbox))];
}

async function attempt(
  sandbox: Starter,
  trial: Pick<Confinement, 'level' | 'start' | 'memoryBytes'>,
): Promise<Ending & { printed: string }> {
  const tree = await sandbox.start({ ...trial, files: [], env: {}, scratchBytes: 2 ** 20, network: false });
  const timer = setTimeout(() => tree.kill(), patienceMs);
  tree.stdin.end();
  const [ending, ...streams] = await Promise.all([tree.ended, text(tree.stdout), text(tree.stderr)]).finally(() =>
    clearTimeout(timer),
  );
  return { ...ending, printed: streams.join('').trim() };
}

async function checkMemoryLimit(sandbox: Starter): Promise<Check> {
  const name = 'memory limit';
  const problem = await attempt(sandbox, {
    level: 'basic',
    start: { runner: { nodeOptions: [] } },
    memoryBytes: tooLittleBytes,
  }).then(({ exceeded }) => (exceeded === 'memory' ? undefined : 'a runner took more than its limit'), messageOf);
  return problem
    ? { name, ok: false, detail: problem, remedy }
    : { name, ok: true, detail: 'enforced by a job object' };
}

/** Where no container starts, the probe has said so. */
async function checkCommands(sandbox: Starter): Promise<Check[]> {
  const name = 'programs';
  const command = 'echo written>file.txt && findstr written file.txt';
  const result = await attempt(sandbox, { level: 'full', start: { command }, memoryBytes: 2 ** 28 }).catch(
    () => undefined,
  );
  if (!result) return [];
  if (result.printed === 'written') return [{ name, ok: true, detail: 'an --exec command runs in the sandbox' }];
  return [{ name, ok: false, detail: `an --exec command ended with ${result.status}: ${result.printed}`, remedy }];
}
