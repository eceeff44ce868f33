import { lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Attempt } from '../context.ts';
import { isGenerator, noGeneratorForFiles } from '../generators.ts';
import { Rejection } from '../results.ts';
import { outputFollowed } from '../wire.ts';
import type { PlacedRecord } from './record-folders.ts';

/** Calls a module's function for a record that is a file, or that gives one. */
export async function callWithFiles(
  { folder, input, output }: PlacedRecord,
  attempt: Attempt,
  call: (file?: { path: string; name: string }) => unknown,
): Promise<unknown> {
  attempt.out = output && join(folder, output.name);
  const result = await call(input && { path: join(folder, input.name), name: input.recordPath });
  if (!output || attempt.restart) return result;
  if (isGenerator(result)) throw new Rejection('InvalidOutput', noGeneratorForFiles);

  const { outflow, isFolder, path } = output;
  const out = attempt.out!;
  const stats = lstatSync(out, { throwIfNoEntry: false });
  const isWritten = isFolder && stats?.isDirectory() ? readdirSync(out).length > 0 : stats !== undefined;
  const data = dataOf(result);
  // What the task wrote comes first, since a library's toFile() returns a value of its own.
  if (isWritten && isFolder) outflow.sendFolder(out, path);
  else if (isWritten) outflow.sendFile(out);
  else if (result === undefined) return undefined;
  else if (data && !isFolder) outflow.sendData(data);
  else {
    const remedy = isFolder
      ? 'Write its files into context().out'
      : 'Return a string or a Buffer, or write to context().out';
    throw new Rejection(
      'InvalidOutput',
      `The task returned what cannot be its output. ${remedy}, or return undefined to skip.`,
    );
  }
  return outputFollowed;
}

function dataOf(result: unknown): Uint8Array | undefined {
  if (typeof result === 'string') return Buffer.from(result);
  if (result instanceof ArrayBuffer) return new Uint8Array(result);
  return ArrayBuffer.isView(result) ? new Uint8Array(result.buffer, result.byteOffset, result.byteLength) : undefined;
}
