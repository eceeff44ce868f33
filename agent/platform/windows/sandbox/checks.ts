// What `doctor` tries besides the probe. Windows can accept a limit and not enforce it, so each is put to the test.
import { text } from 'node:stream/consumers';
import { messageOf } from '@idlegrid/basics';
import type { Check, Confinement, Ending, Sandbox } from '../../platform.ts';
import { formatStatus } from '../../status.ts';

type Starter = Pick<Sandbox, 'start'>;

const patienceMs = 30_000;
/** Enough for Windows to create the process, and too little for Node to start in it. */
const tooLittleBytes = 8 * 2 ** 20;
const remedy = 'Look for a block in the log of the antivirus program, and in that of AppLocker.';

export async function checkSandbox(sandbox: Starter, deskLimitsProblem: string | undefined): Promise<Check[]> {
  const memory = await checkMemoryLimit(sandbox);
  // Where no container starts, the probe has said so.
  const programs = await checkPrograms(sandbox).catch(() => undefined);
  const deskLimits = deskLimitsProblem
    ? `not set, because this Windows could not start programs under them: ${deskLimitsProblem}`
    : 'a task cannot use the clipboard, change the display or log off';
  return [
    memory,
    { name: 'desk limits', ok: true, detail: deskLimits },
    ...(programs ? [programs, await checkPython(sandbox)] : []),
  ];
}

async function attempt(
  sandbox: Starter,
  trial: Pick<Confinement, 'level' | 'start' | 'memoryBytes'>,
): Promise<Ending & { printed: string }> {
  const tree = await sandbox.start({ ...trial, files: [], env: {}, scratchBytes: 2 ** 22, network: false });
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

function runCommand(sandbox: Starter, command: string): ReturnType<typeof attempt> {
  return attempt(sandbox, { level: 'full', start: { command }, memoryBytes: 2 ** 28 });
}

async function checkPrograms(sandbox: Starter): Promise<Check> {
  const name = 'programs';
  const { status, printed } = await runCommand(sandbox, 'echo written>file.txt && findstr written file.txt');
  if (printed === 'written') return { name, ok: true, detail: 'a program runs in the sandbox' };
  return { name, ok: false, detail: `a program ended with ${formatStatus(status)}: ${printed}`, remedy };
}

/** A PC need not have Python, so only one that starts and then fails is a fault. */
async function checkPython(sandbox: Starter): Promise<Check> {
  const name = 'python';
  const script = "import tempfile; print('begun', flush=True); open(tempfile.mkdtemp() + '/a', 'w')";
  const { status, printed } = await runCommand(sandbox, `python -c "${script}"`);
  if (!printed.startsWith('begun')) {
    const detail = 'none starts in the sandbox. Jobs that need one find it only if it is installed for all users';
    return { name, ok: true, detail };
  }
  if (status === 0) return { name, ok: true, detail: 'it runs in the sandbox, and can use a temporary folder' };
  return { name, ok: false, detail: `it cannot use a temporary folder: ${printed.split('\n').at(-1)}`, remedy };
}
