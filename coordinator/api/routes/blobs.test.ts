import { sha256, systemClock } from '@idlegrid/basics';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findBlobSizes, putBlobPart } from '../../store/blobs.ts';
import { openSqlite } from '../../store/sqlite.ts';
import { blobHandlers } from './blobs.ts';

test('an upload is checked once, however often its seal is asked for', async () => {
  const store = await openSqlite(':memory:');
  onTestFinished(() => store.close());
  const data = Buffer.from('a file');
  const hash = sha256(data);
  const grid = { jobs: { teams: { keepUploaded() {} } } };
  const writer = { grid, store, surroundings: { clock: systemClock } };
  const seal = () =>
    blobHandlers.sealBlob({ writer, team: 'default', params: { hash }, body: { bytes: data.length } } as never);
  await expect(seal()).rejects.toThrow('Part 0 of the upload is missing');

  await store.write((db) => putBlobPart(db, hash, 0, data, 0));
  const reads = vi.spyOn(store.db, 'selectFrom');
  await Promise.all([seal(), seal()]);
  await seal();
  expect(reads.mock.calls.filter(([table]) => table === 'blobParts')).toHaveLength(1);
  expect(await findBlobSizes(store.db, [hash])).toEqual(new Map([[hash, data.length]]));
});
