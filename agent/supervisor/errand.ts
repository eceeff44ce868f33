// Starts a runner with no task, to ask it one thing about the inside of the sandbox.
import { text } from 'node:stream/consumers';
import { messageOf, newId } from '@idlegrid/basics';
import type { Confinement, Sandbox } from '../platform/platform.ts';
import { formatStatus } from '../platform/status.ts';
import { encodePackets, markerOf, markerVariable, PacketReader, type Order, type Report } from '../runner/wire.ts';
import { ReportSchema } from './reports.ts';

/** A runner has the lowest priority, so on a busy PC even this little can take long. */
const patienceMs = 60_000;
const room = { memoryBytes: 256 * 2 ** 20, scratchBytes: 2 ** 20 };

export async function ask<Type extends Report['type']>(
  sandbox: Pick<Sandbox, 'start'>,
  way: Pick<Confinement, 'level' | 'rung' | 'startsPrograms'>,
  order: Order,
  answer: Type,
  signal: AbortSignal,
): Promise<Extract<Report, { type: Type }>> {
  const secret = newId();
  const start = { runner: { nodeOptions: [] } };
  const env = { [markerVariable]: secret };
  const tree = await sandbox.start({ ...way, start, env, files: [], network: false, ...room });
  const kill = (): void => tree.kill();
  const timer = setTimeout(kill, signal.aborted ? 0 : patienceMs);
  signal.addEventListener('abort', kill);
  const complaint = text(tree.stderr).catch(messageOf);
  let finding: Report | undefined;
  const onMessage = (message: unknown): void => {
    const report = ReportSchema.parse(message);
    if (report.type === answer) finding = report;
    kill();
  };
  const reader = new PacketReader(markerOf(secret), { onMessage, onStray: () => {} });
  tree.stdout.on('data', (bytes: Buffer) => reader.push(bytes));
  tree.stdin.on('error', () => {}).write(Buffer.concat(encodePackets(markerOf(secret), order)));
  const { status } = await tree.ended;
  clearTimeout(timer);
  signal.removeEventListener('abort', kill);
  tree.stdin.destroy();
  if (finding) return finding as Extract<Report, { type: Type }>;
  throw new Error((await complaint).trim() || `the runner gave no answer (${formatStatus(status)})`);
}
