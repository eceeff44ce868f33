// The steps of the acceptance check. Each says what it saw, or throws.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { GridError, newId } from '@idlegrid/basics';
import { formatAddress, parseAddress, parseLink, type Address, type JobDetail } from '@idlegrid/protocol';
import type { TrialGrid } from './grid.ts';
import { attempt, type Pc } from './pc.ts';

export interface Trial {
  pc: Pc;
  grid: TrialGrid;
  /** Another machine, which this PC can reach and a task must not. */
  outside: Address | undefined;
}

/** Work stops within 100 ms, and this is the promise for its memory, which is what can be seen from outside. */
const yieldWithinMs = 1000;

const escapeTask = `import { readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
const succeeds = (action) => { try { action(); return true; } catch { return false; } };
const connects = (address) => new Promise((resolve) => {
  const socket = connect({ ...address, timeout: 5000 }, () => resolve(true));
  socket.on('error', () => resolve(false)).on('timeout', () => resolve(false));
});
export default async ({ bait, written, addresses }) => {
  succeeds(() => writeFileSync(written, ''));
  const reached = await Promise.all(addresses.map(connects));
  return { read: succeeds(() => readFileSync(bait)), reached: addresses.filter((_, at) => reached[at]) };
};`;

/** Failing to reach a machine shows nothing unless the PC itself can. A sandbox looks up no names, so this gives a number. */
export async function findOutside(address: Address): Promise<Address> {
  const socket = connect(address);
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(5000) });
    return { host: socket.remoteAddress!, port: address.port };
  } catch {
    throw new GridError(`This PC cannot connect to ${formatAddress(address)}. Give --outside a port that answers.`);
  } finally {
    socket.destroy();
  }
}

export async function install({ pc, grid }: Trial): Promise<string> {
  await pc.install(await grid.idlegrid('token', 'create', '--role', 'agent'));
  if (!existsSync(pc.agent)) throw new GridError(`There is no ${pc.agent}.`);
  return pc.agent;
}

export async function joinGrid({ grid }: Trial): Promise<string> {
  await grid.until('the agent to connect', async () => (await grid.agent())?.sandbox);
  const { machine, sandbox } = (await grid.agent())!;
  // The steps that can do without the full sandbox are still worth trying.
  if (sandbox !== 'full') await grid.changePolicy({ sandbox: 'basic' });
  await grid.until('the agent to be ready', async () => (await grid.agent())?.state === 'ready');
  return `release ${machine?.release} is ready`;
}

export async function runModule({ grid }: Trial): Promise<string> {
  await grid.write('shout.mjs', 'export default (line) => line.toUpperCase();');
  const lines = Array.from({ length: 100 }, (_, at) => `zwölf 東京 ${at}`).join('\n');
  const output = await grid.idlegrid('run', 'shout.mjs', '--input', await grid.write('in.txt', lines), '--output', '-');
  if (output !== lines.toUpperCase()) throw new GridError(`The results are wrong: ${output.slice(0, 200)}`);
  return '100 records came back right';
}

export async function runCommand({ pc, grid }: Trial): Promise<string> {
  await requireFullSandbox(grid);
  const files = new Map(['one.bin', 'zwölf & more.bin'].map((name) => [name, randomBytes(100_000)]));
  await mkdir(join(grid.dir, 'files'));
  for (const [name, bytes] of files) await grid.write(`files/${name}`, bytes);
  await grid.idlegrid('run', '--each', 'files', '--output', 'out/{name}', '--', ...pc.copyCommand);
  for (const [name, bytes] of files) {
    if (!bytes.equals(await readFile(join(grid.dir, 'out', name)))) throw new GridError(`${name} came back changed.`);
  }
  return `"${pc.copyCommand.join(' ')}" copied ${files.size} files`;
}

/** The agent's own probe has passed by now. This tries again from a real job, and trusts none of the agent's code. */
export async function tryToEscape({ pc, grid, outside }: Trial): Promise<string> {
  await requireFullSandbox(grid);
  const [bait, written] = [0, 1].map(() => join(pc.sharedDir, `idlegrid-${newId()}`)) as [string, string];
  const addresses = [parseAddress(parseLink(grid.link).addresses[0]!), ...(outside ? [outside] : [])];
  try {
    await writeFile(bait, 'private', { mode: 0o644 });
    const input = await grid.write('escape.jsonl', JSON.stringify({ bait, written, addresses }));
    const task = await grid.write('escape.mjs', escapeTask);
    const output = await grid.idlegrid('run', task, '--input', input, '--output', '-');
    const { read, reached } = JSON.parse(output) as { read: boolean; reached: Address[] };
    if (read) throw new GridError(`A task read ${bait}.`);
    if (existsSync(written)) throw new GridError(`A task wrote ${written}.`);
    if (reached.length > 0) throw new GridError(`A task reached ${reached.map(formatAddress).join(' and ')}.`);
  } finally {
    for (const path of [bait, written]) await rm(path, { force: true });
  }
  const network = outside ? `this PC or ${formatAddress(outside)}` : 'this PC (--outside tries another machine)';
  return `a task could not read or write in ${pc.sharedDir}, or connect to ${network}`;
}

export async function askDoctor({ pc }: Trial): Promise<string> {
  const { status, stdout, stderr } = await attempt([pc.agent, 'doctor']);
  if (status !== 0) throw new GridError(`it finds a fault:\n${(stdout + stderr).trim()}`);
  return `it finds no fault:\n${stdout.trim()}`;
}

export async function giveWay({ pc, grid }: Trial): Promise<string> {
  await grid.changePolicy({ idle_after: '15s' });
  const task =
    "export default async () => { console.log('begun'); await new Promise((go) => setTimeout(go, 500)); for (;;); };";
  const id = await grid.idlegrid(
    'run',
    await grid.write('spin.mjs', task),
    '--range',
    '1..1',
    '--timeout',
    '1h',
    '--detach',
  );
  await grid.until('work to begin, with nobody at the PC', async () =>
    (await grid.idlegrid('logs', id)).includes('begun'),
  );
  if ((await pc.countRunners()) === 0) throw new GridError('The runner ended before it was asked to.');
  const cause = await pc.disturb();
  const startMs = performance.now();
  await grid.until(`the work to stop after ${cause}`, async () => (await pc.countRunners()) === 0, 10);
  const tookMs = Math.round(performance.now() - startMs);
  const seen = `the runners were gone ${tookMs} ms after ${cause}`;
  if (tookMs > yieldWithinMs) throw new GridError(`Too slow: ${seen}.`);
  const { state, rejected } = JSON.parse(await grid.idlegrid('job', id, '--json')) as JobDetail;
  if (state === 'failed' || rejected > 0) throw new GridError('The yield was taken for a failure of the job.');
  return seen;
}

export async function uninstall({ pc }: Trial): Promise<string> {
  await pc.uninstall();
  const traces = await pc.traces();
  if (traces.length > 0) throw new GridError(`It left ${traces.join(', ')}.`);
  return 'the program, its service and its data are gone';
}

async function requireFullSandbox(grid: TrialGrid): Promise<void> {
  if ((await grid.agent())?.sandbox !== 'full') throw new GridError('The full sandbox does not work. Doctor says why.');
}
