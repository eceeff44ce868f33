import { sha256 } from '@idlegrid/basics';
import { defaultJobOptions, type Task } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { blockOf, commit, idOf, jobOf, onEachDatabase, openStore, pieceOf } from '../../test/support/stores.ts';
import { findBlobPart, putBlobPart, touchBlobs } from './blobs.ts';
import { placeOf } from './changes.ts';
import { findJobs, findLastSeq, findUsedIds, listChildren, type StoredJob } from './jobs.ts';
import {
  deleteRoots,
  deleteUnusedBlobStep,
  deleteUnusedTasks,
  expireStep,
  forgetDeletions,
  purgeStep,
} from './retention.ts';
import { countByAgent, findBlockHolding, readPieces } from './runs.ts';
import type { Store } from './store.ts';
import type { Db, Tables } from './tables.ts';

const ended = { state: 'done', endedAt: 1 } as const;

/** A root with more children, and more runs in its first child, than one step takes. */
function addWorkflow(store: Store, root: number, fields: Partial<StoredJob>) {
  return commit(store, (changes) => {
    changes.jobs.add(jobOf(root, { ...ended, ...fields }));
    for (let seq = root + 1; seq <= root + 600; seq++) {
      const rejected = seq === root + 2 ? 1 : 0;
      changes.jobs.add(jobOf(seq, { ...ended, parent: root, total: rejected, rejected }));
      for (let first = 0; first < (seq === root + 1 ? 401 : 1); first++) {
        changes.blocks.set(placeOf(seq, first), blockOf(seq, first));
        changes.pieces.push(pieceOf(seq, first));
      }
    }
    changes.logs.push({ root, offset: 0, job: root, at: 1, agent: 'a', text: '""' });
    changes.checks.set('', { job: root + 1, first: 0, count: 1, votes: '[]' });
  });
}

async function repeat(store: Store, step: (db: Db) => Promise<boolean>) {
  let steps = 0;
  while (await store.write(step)) steps++;
  return steps;
}

async function rowCounts({ db }: Store, ...tables: (keyof Tables)[]) {
  return Promise.all(tables.map(async (table) => (await db.selectFrom(table).selectAll().execute()).length));
}

onEachDatabase((freshPlace) => {
  test('an expired workflow is hidden at once and purged in steps, and its id is remembered a while', async () => {
    const store = await openStore(await freshPlace());
    await addWorkflow(store, 1000, { expiresAt: 101 });
    await addWorkflow(store, 2000, { expiresAt: 100 });
    expect(await repeat(store, (db) => expireStep(db, 100))).toBe(1);
    expect(await findJobs(store.db, [idOf(2000)])).toEqual([]);
    await store.write((db) => forgetDeletions(db, 101));

    expect(await repeat(store, purgeStep)).toBeGreaterThan(3);
    expect(await rowCounts(store, 'allJobs', 'allBlocks', 'allPieces', 'logs', 'checks')).toEqual([
      601, 1000, 1000, 1, 1,
    ]);
    expect(await findUsedIds(store.db, [idOf(2000)])).toEqual(new Set([idOf(2000)]));
    expect(await findLastSeq(store.db)).toBe(2000);
    await store.write((db) => forgetDeletions(db, 101));
    expect(await findUsedIds(store.db, [idOf(2000)])).toEqual(new Set());
  });

  test('an archived workflow reads as before at every step, and can still be deleted', async () => {
    const store = await openStore(await freshPlace());
    await addWorkflow(store, 1000, { expiresAt: 100, options: { ...defaultJobOptions, retain: 'archive' } });
    const read = async () => [
      await findJobs(store.db, [idOf(1000)]),
      await listChildren(store.db, 1000, 0, 1000),
      await Array.fromAsync(readPieces(store.db, 1001, 0, 'all')),
      await findBlockHolding(store.db, 1002, 0),
      await countByAgent(store.db, jobOf(1000)),
    ];
    const before = await read();
    while (await store.write((db) => expireStep(db, 100))) expect(await read()).toEqual(before);
    expect(await rowCounts(store, 'jobs', 'blocks', 'pieces')).toEqual([0, 0, 0]);
    expect(await rowCounts(store, 'archivedJobs', 'archivedBlocks', 'archivedPieces')).toEqual([601, 1, 1000]);

    await store.write((db) => deleteRoots(db, [jobOf(1000)], 200));
    await repeat(store, purgeStep);
    expect(await rowCounts(store, 'allJobs', 'allBlocks', 'allPieces', 'logs')).toEqual([0, 0, 0, 0]);
  });

  test('code goes once no job needs it and nobody has asked about it', async () => {
    const store = await openStore(await freshPlace());
    const names = ['used', 'unused', 'asked about'];
    await commit(store, (changes) => {
      changes.jobs.add(jobOf(1, { task: 'used' })).add(jobOf(2));
      for (const name of names) {
        const code = { hash: sha256(name), bytes: 1 };
        changes.tasks.set(name, { kind: 'module', code, export: 'default', files: [], params: {} } satisfies Task);
        changes.statements.push((db) => putBlobPart(db, code.hash, 0, Buffer.from(name), 100));
      }
    });
    await store.write((db) => touchBlobs(db, [sha256('asked about')], 300));
    await store.write(deleteUnusedTasks);
    await repeat(store, (db) => deleteUnusedBlobStep(db, 200));
    const left = await Promise.all(
      names.map(async (name) => (await findBlobPart(store.db, sha256(name), 0))?.toString()),
    );
    expect(left).toEqual(['used', undefined, 'asked about']);
  });
});
