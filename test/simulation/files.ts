// Stands in for the bytes of outputs: they take time to upload, and the coordinator must have them before their piece.
import { storedName } from '@idlegrid/protocol';
import type { Piece } from '../../agent/core/outbox.ts';
import type { RecordFiles } from '../../agent/core/record-files.ts';
import type { FileKeeper } from '../../coordinator/writer/outputs.ts';
import { linesOf } from './ledger.ts';
import type { Process } from './timeline.ts';
import type { World } from './world.ts';

const bytesPerMs = 10_000;
const stepMs = 50;

function outputsIn({ data }: Piece): { hash: string; bytes: number }[] {
  return linesOf(data).flatMap((line) => (line.startsWith('{"path"') ? JSON.parse(line) : []));
}

export function filesOfPc({ ledger }: World, clock: Process, isConnected: () => boolean): RecordFiles {
  const sentBytes = new WeakMap<Piece, number>();
  const sizeOf = (piece: Piece) => outputsIn(piece).reduce((sum, { bytes }) => sum + bytes, 0);
  const isSent = (piece: Piece) => (sentBytes.get(piece) ?? 0) >= sizeOf(piece);
  return {
    bytesFor: (piece) => (isSent(piece) ? undefined : sizeOf(piece)),
    async send(piece, signal) {
      while (!isSent(piece)) {
        await clock.sleep(stepMs);
        signal.throwIfAborted();
        if (isConnected()) sentBytes.set(piece, (sentBytes.get(piece) ?? 0) + stepMs * bytesPerMs);
      }
      const team = ledger.teamOfJob.get(ledger.jobOfLease.get(piece.lease)!)!;
      for (const { hash } of outputsIn(piece)) ledger.uploaded.add(storedName(team, hash));
    },
    fetchAhead() {},
    cachedBytes: () => 0,
    keepOnly() {},
    flush: async () => {},
  };
}

export function fileKeeperOf(world: World): FileKeeper {
  return {
    async holdAll(files) {
      if (files.some(({ hash }) => !world.ledger.uploaded.has(hash))) world.fail('A piece came before its files.');
      if (files.length > 0) world.note('output stored');
      return new DisposableStack();
    },
  };
}
