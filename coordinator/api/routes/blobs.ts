import { formatSize } from '@idlegrid/basics';
import { blobPartBytes, blobsOf, Refusal } from '@idlegrid/protocol';
import { findBlobPart, findBlobSizes, putBlobPart, sealBlob, touchBlobs } from '../../store/blobs.ts';
import type { Store } from '../../store/store.ts';
import { requireDiskSpace } from '../../writer/index.ts';
import type { Handlers } from '../handlers.ts';
import { paced } from '../pacing.ts';

const sealings = new WeakMap<Store, Map<string, Promise<void>>>();

export const blobHandlers = {
  async findMissingBlobs({ writer: { store, surroundings }, body: { hashes } }) {
    await store.write((db) => touchBlobs(db, hashes, surroundings.clock.epochMs()));
    const sizes = await findBlobSizes(store.db, hashes);
    return { hashes: hashes.filter((hash) => !sizes.has(hash)) };
  },

  async putBlobPart({ writer: { store, surroundings }, params: { hash, number }, body }) {
    requireDiskSpace(surroundings);
    if (body.length > blobPartBytes) throw new Refusal(413, `A part may be ${formatSize(blobPartBytes)}.`);
    await store.write((db) => putBlobPart(db, hash, number, body, surroundings.clock.epochMs()));
  },

  /** Checking a large file may outlast the client's wait. The request that it sends again must not start afresh. */
  async sealBlob({ writer: { store, surroundings }, params: { hash }, body: { bytes } }) {
    if ((await findBlobSizes(store.db, [hash])).get(hash) === bytes) return;
    const underWay = sealings.getOrInsert(store, new Map());
    await underWay.getOrInsertComputed(`${hash} ${bytes}`, (key) =>
      sealBlob(store, hash, bytes, surroundings.clock.epochMs()).finally(() => underWay.delete(key)),
    );
  },

  async getBlobPart({ writer: { grid, store }, caller, params: { hash, number } }) {
    const tasks = new Set(
      caller.role === 'enrolled' ? grid.work.leases.liveOn(caller.agent).map(({ job }) => job.definition) : [],
    );
    if (
      caller.role !== 'enrolled' ||
      !tasks
        .values()
        .flatMap(blobsOf)
        .some((blob) => blob.hash === hash)
    ) {
      throw new Refusal(403, 'No lease of this agent needs that code or file.');
    }
    const part = await findBlobPart(store.db, hash, number);
    if (!part) throw new Refusal(404, `Blob ${hash} has no part ${number}.`);
    return grid.fleet.transfer.bytesPerSecond(caller.agent) === Infinity ? part : paced(grid, caller.agent, [part]);
  },
} satisfies Partial<Handlers>;
