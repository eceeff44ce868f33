import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readdir, rm, writeFile } from 'node:fs/promises';
import { createServer, type AddressInfo } from 'node:net';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { messageOf, newId } from '@idlegrid/basics';
import type { Proof } from '../core/permit.ts';
import type { ConfinedLevel } from '../core/runner.ts';
import type { Sandbox } from '../platform/platform.ts';
import { encodePackets, markerOf, markerVariable, PacketReader } from '../runner/wire.ts';
import type { ProbeOrder, Report } from '../runner/wire.ts';
import { ReportSchema } from './reports.ts';

type Finding = Extract<Report, { type: 'probed' }>;
type Starter = Pick<Sandbox, 'start' | 'remedy'>;

/** A runner has the lowest priority, so on a busy PC even this little can take long. */
const patienceMs = 60_000;
const room = { memoryBytes: 256 * 2 ** 20, scratchBytes: 2 ** 20 };

/** Finds the best sandbox that holds here, by trying to get out of it. */
export async function prove(sandbox: Starter, dataDir: string, signal: AbortSignal): Promise<Proof> {
  const attempt = (level: ConfinedLevel): Promise<string | undefined> =>
    findEscape(sandbox, level, dataDir, signal).catch(messageOf);
  const failure = await attempt('full');
  if (failure === undefined) return { level: 'full' };
  const level = (await attempt('basic')) === undefined ? 'basic' : 'none';
  return { level, problem: failure.replace(/\.$/, '').slice(0, 400), remedy: sandbox.remedy(failure) };
}

async function findEscape(
  sandbox: Starter,
  level: ConfinedLevel,
  dataDir: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const name = `idlegrid-probe-${newId()}`;
  const variable = `IDLEGRID_PROBE_${newId().toUpperCase()}`;
  const bait = join(dataDir, 'probe');
  const write = [join(dataDir, name), join(tmpdir(), name)];
  let wasReached = false;
  const listener = createServer((socket) => {
    wasReached = true;
    socket.destroy();
  });
  try {
    process.env[variable] = '1';
    await writeFile(bait, '');
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    const { port } = listener.address() as AddressInfo;
    const read = [bait, ...(await homeFiles())];
    const finding = await ask(sandbox, level, { type: 'probe', read, write, variable, port }, signal);
    if (finding.read.includes(bait)) return "a task could read the agent's folder";
    if (finding.read.length > 0) return 'a task could read a home folder';
    if (finding.sawVariable) return "a task could see the agent's environment";
    if (write.some((path) => existsSync(path))) return 'a task could write outside its scratch space';
    return wasReached ? 'a task could reach the network' : undefined;
  } finally {
    delete process.env[variable];
    listener.close();
    await Promise.all(write.map((path) => rm(path, { force: true })));
  }
}

/** A few of the settings files that stand in the home folder. */
async function homeFiles(): Promise<string[]> {
  try {
    const entries = await readdir(homedir(), { withFileTypes: true });
    const files = entries.filter((entry) => entry.isFile() && entry.name.startsWith('.'));
    return files.slice(0, 5).map(({ name }) => join(homedir(), name));
  } catch {
    return []; // A service account may have no home, or be barred from it.
  }
}

async function ask(sandbox: Starter, level: ConfinedLevel, order: ProbeOrder, signal: AbortSignal): Promise<Finding> {
  const secret = newId();
  const start = { runner: { nodeOptions: [] } };
  const env = { [markerVariable]: secret };
  const tree = await sandbox.start({ level, start, env, files: [], network: false, ...room });
  const kill = (): void => tree.kill();
  const timer = setTimeout(kill, signal.aborted ? 0 : patienceMs);
  signal.addEventListener('abort', kill);
  const complaint = text(tree.stderr).catch(messageOf);
  let finding: Finding | undefined;
  const onMessage = (message: unknown): void => {
    const report = ReportSchema.parse(message);
    if (report.type === 'probed') finding = report;
    kill();
  };
  const reader = new PacketReader(markerOf(secret), { onMessage, onStray: () => {} });
  tree.stdout.on('data', (bytes: Buffer) => reader.push(bytes));
  tree.stdin.on('error', () => {}).write(Buffer.concat(encodePackets(markerOf(secret), order)));
  const { status } = await tree.ended;
  clearTimeout(timer);
  signal.removeEventListener('abort', kill);
  tree.stdin.destroy();
  if (finding) return finding;
  throw new Error((await complaint).trim() || `the runner gave no answer (${status})`);
}
