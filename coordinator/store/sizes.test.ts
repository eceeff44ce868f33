import { defaultJobOptions } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { miscountedSizes } from '../../test/support/sizes.ts';
import { blockOf, commit, jobOf, onEachDatabase, openStore } from '../../test/support/stores.ts';
import { expireOutputs } from './files.ts';
import { findJobBySeq } from './jobs.ts';
import { dropFetchedOutputs, expire } from './retention.ts';
import { jobRowBytes } from './sizes.ts';

const ended = { state: 'done', endedAt: 1 } as const;
const outputOf = (job: number, index: number) => ({
  job,
  number: index,
  index,
  path: 'a',
  hash: 'o',
  bytes: 7,
  expiresAt: null,
});

onEachDatabase((freshPlace) => {
  test("a root's figures follow its files and its archiving, whatever the writer's copy says", async () => {
    const store = await openStore(await freshPlace());
    const options = { ...defaultJobOptions, retain: 'archive' } as const;
    const root = jobOf(1, {
      ...ended,
      kind: 'group',
      options,
      expiresAt: 100,
      rowBytes: 2 * jobRowBytes + 9,
      codeBytes: 3,
    });
    const inputs = [0, 1].map((index) => ({ job: 2, index, hash: 'i', bytes: 100, isSpare: 0 as const }));
    const figures = async () => {
      expect(await miscountedSizes(store.db)).toEqual([]);
      const { rowBytes, fileBytes, unfetched, codeBytes } = (await findJobBySeq(store.db, 1))!;
      return [rowBytes - 2 * jobRowBytes, fileBytes, unfetched, codeBytes];
    };
    await commit(store, (changes) => {
      changes.jobs.add(root).add(jobOf(2, { ...ended, parent: 1, inputBytes: 9 }));
      changes.blocks.set('', blockOf(2, 0, 1, Buffer.alloc(9)));
      changes.inputFiles.push(...inputs);
      changes.outputFiles.push(outputOf(2, 0), outputOf(2, 1));
    });
    await commit(store, (changes) => {
      changes.jobs.add(root);
      changes.inputFiles.push(...inputs);
    });
    expect(await figures()).toEqual([9, 214, 2, 3]);
    for (const expiresAt of [50, 60]) await store.write((db) => expireOutputs(db, 2, [0], expiresAt));
    expect(await figures()).toEqual([9, 214, 1, 3]);
    await dropFetchedOutputs((work) => store.write(work), 50);
    expect(await figures()).toEqual([9, 207, 1, 3]);
    await expire((work) => store.write(work), 100);
    expect(await figures()).toEqual([0, 7, 1, 0]);
  });
});
