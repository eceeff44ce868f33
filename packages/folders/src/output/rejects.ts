// `.idlegrid/rejects.jsonl`. Different commands may share a folder, so each has a part, and the file is their sum.
import { createReadStream, mkdirSync, readdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Layout, Rejection } from '@idlegrid/protocol';
import { writeRejects } from '@idlegrid/records';
import { deliver } from '@idlegrid/records/write/destination';
import type { Digest } from '../digests.ts';
import { statsAt } from '../stamps.ts';

export const rejectsName = 'rejects.jsonl';

/** Replaces the rejections of this series' last run. */
export async function replaceRejects(
  notesFolder: string,
  series: Digest,
  layout: Layout,
  rejections: AsyncIterable<Rejection> | undefined,
): Promise<void> {
  const folder = join(notesFolder, 'rejects');
  if (!rejections && !statsAt(folder)) return;
  mkdirSync(folder, { recursive: true });
  await writeRejects(join(folder, Buffer.from(series, 'binary').toString('hex')), layout, rejections ?? []);

  const partsNow = (): string[] =>
    readdirSync(folder)
      .filter((name) => name.endsWith(rejectsName))
      .sort()
      .map((name) => join(folder, name));
  const versionOf = (parts: string[]): string => parts.map((part) => `${part} ${statsAt(part)?.mtimeMs}`).join();
  const path = join(notesFolder, rejectsName);
  // Another job may end at the same moment, so the sum is made until its parts have stood still.
  for (let parts = partsNow(), summed; summed !== versionOf(parts); parts = partsNow()) {
    summed = versionOf(parts);
    await (parts.length === 0 ? rm(path, { force: true }) : deliver({ kind: 'file', path }, bytesOf(parts)));
  }
}

async function* bytesOf(parts: string[]): AsyncGenerator<Buffer> {
  for (const part of parts) if (statsAt(part)) yield* createReadStream(part);
}
