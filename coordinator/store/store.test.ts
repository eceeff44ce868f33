// The store's contract, which both databases keep. The other tests in this folder have the rest of it.
import { randomBytes } from 'node:crypto';
import { type Task } from '@idlegrid/protocol';
import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import {
  blockOf,
  commit,
  idOf,
  jobOf,
  joinDatabase,
  onEachDatabase,
  openStore,
  pieceOf,
} from '../../test/support/stores.ts';
import { findLastAudit, listAudit } from './audit.ts';
import { placeOf } from './changes.ts';
import { findRoots } from './finding.ts';
import * as jobs from './jobs.ts';
import { insertRows } from './whole-tables.ts';
import { listChecks, listHistories, listLeases } from './leases.ts';
import { migrations, readFormat } from './migrations.ts';
import * as reloading from './reloading.ts';
import * as runs from './runs.ts';
import { readSetting, writeSetting } from './settings.ts';

const awkward = 'NUL \0, half a pair \ud800, \u2028 \\ \' " é 😀';
const now = 1_800_000_000_000;
const seqsOf = (found: { seq: number }[]) => found.map(({ seq }) => seq);
const allOf = async (pages) => (await Array.fromAsync(pages)).flat();
const firstsOf = (found: { first: number }[]) => found.map(({ first }) => first);

onEachDatabase((freshPlace) => {
  const freshStore = async () => openStore(await freshPlace());

  test('a write is kept whole or not at all, and writes take turns', async () => {
    const place = await freshPlace();
    const store = await openStore(place);
    const increment = () =>
      store.write(async (db) => writeSetting(db, 'count', String(Number((await readSetting(db, 'count')) ?? 0) + 1)));
    await Promise.all(Array.from({ length: 20 }, increment));
    const impossible = commit(store, (changes) => {
      changes.statements.push((db) => writeSetting(db, 'count', 'spoilt'));
      changes.jobs.add(jobOf(1, { total: 1, results: 2 }));
    });
    await expect(impossible).rejects.toThrow(/check constraint/i);
    await increment();
    await store.close();
    expect(await readSetting((await openStore(place)).db, 'count')).toBe('21');
  });

  test('a snapshot stays as it was, and holds nothing up', async () => {
    const store = await freshStore();
    await store.write((db) => writeSetting(db, 'state', 'before'));
    const snapshot = await store.snapshot();
    onTestFinished(() => snapshot.close());
    await store.write((db) => writeSetting(db, 'state', 'after'));
    await store.space?.reclaimSome();
    expect(await readSetting(snapshot.db, 'state')).toBe('before');
    expect(await readSetting(store.db, 'state')).toBe('after');
  });

  test('a migration runs once, a failed one changes nothing, and a newer format is refused', async () => {
    const place = await freshPlace();
    await (await openStore(place)).close();
    const format = migrations.length;
    onTestFinished(() => void migrations.splice(format));
    const addTable = 'create table later (id integer primary key)';

    migrations[format] = () => [addTable, 'insert into missing values (1)'];
    await expect(joinDatabase(place)).rejects.toThrow(/missing/);
    migrations[format] = () => [addTable, 'insert into later values (1)'];
    await joinDatabase(place);
    const store = await openStore(place);
    expect((await sql`select * from later`.execute(store.db)).rows).toEqual([{ id: 1 }]);
    expect(await readFormat(store.db)).toBe(format + 1);
    await store.close();

    migrations.pop();
    await expect(joinDatabase(place)).rejects.toThrow(/from a newer Idlegrid.*Upgrade/);
  });

  test('a job comes back as it was saved, with large numbers and any text', async () => {
    const store = await freshStore();
    const task: Task = { kind: 'program', command: awkward, files: [], params: { [awkward]: awkward } };
    const job = jobOf(2 ** 40, { name: "é 😀 '; --", key: '007', paused: true, task: 'hash', total: 10_000_000_000 });
    await commit(store, (changes) => [changes.jobs.add(job), changes.tasks.set('hash', task)]);
    const error = { name: 'Error', message: awkward };
    Object.assign(job, { state: 'failed', results: 9_999_999_999, error, endedAt: now, expiresAt: 2 ** 53 - 1 });
    await commit(store, (changes) => [changes.jobs.add(job), changes.tasks.set('hash', task)]);

    expect(await jobs.findJobs(store.db, [job.id, idOf(5)])).toEqual([job]);
    expect(await jobs.findJobBySeq(store.db, job.seq)).toEqual(job);
    expect(await jobs.findTasks(store.db, [job])).toEqual(new Map([['hash', task]]));
    expect(await jobs.findLastSeq(store.db)).toBe(2 ** 40);
  });

  test('a restore takes a full page of the widest rows', async () => {
    const [from, to] = [await freshStore(), await freshStore()];
    await commit(from, (changes) => {
      for (let seq = 1; seq <= 1000; seq++) changes.jobs.add(jobOf(seq));
    });
    const rows = await from.db.selectFrom('jobs').selectAll().orderBy('seq').execute();
    await to.write((db) => insertRows(db, 'jobs', rows));
    expect(await jobs.findLastSeq(to.db)).toBe(1000);
  });

  test('calls that end together keep their own endings', async () => {
    const store = await freshStore();
    const endings = [{ results: 1 }, { results: 1, expiresAt: now }, { skipped: 1 }, { results: 1, logBytes: 5 }];
    const calls = endings.map((_, place) => jobOf(place + 1, { kind: 'call', total: 1 }));
    await commit(store, (changes) => calls.forEach((call) => changes.jobs.add(call)));
    calls.forEach((call, place) => Object.assign(call, { state: 'done', callsDone: 1, endedAt: now }, endings[place]));
    await commit(store, (changes) => calls.forEach((call) => changes.jobs.add(call)));
    const stored = await jobs.findJobsBySeq(
      store.db,
      calls.map(({ seq }) => seq),
    );
    expect(stored.toSorted((a, b) => a.seq - b.seq)).toEqual(calls);
  });

  test('a stray NUL or fraction fails no batch', async () => {
    const store = await freshStore();
    await commit(store, (changes) => changes.jobs.add(jobOf(1, { name: awkward, notBefore: 10.25, delayMs: 1e21 })));
    const job = await jobs.findJobBySeq(store.db, 1);
    expect(job!.name).toMatch(/^NUL ., half a pair .*é 😀$/s);
    expect(job!.notBefore).toBeCloseTo(10, 0);
  });

  test('a large workflow is saved in one batch, and read in pages', async () => {
    const store = await freshStore();
    expect(await jobs.findLastSeq(store.db)).toBe(0);
    const children = Array.from({ length: 2500 }, (_, place) =>
      jobOf(place + 3, { parent: 2, ...(place > 1 && { state: 'done', endedAt: now }) }),
    );
    Object.assign(children[1]!, { state: 'cancelled', endedAt: now });
    await commit(store, (changes) => [jobOf(1), jobOf(2), ...children].forEach((job) => changes.jobs.add(job)));

    const ids = children.map(({ id }) => id);
    expect(await jobs.findTeamsOfIds(store.db, [...ids, idOf(9999)])).toEqual(
      new Map(ids.map((id) => [id, 'default'])),
    );
    expect(seqsOf((await Array.fromAsync(findRoots(store.db, {}))).flat())).toEqual([2, 1]);
    expect(seqsOf((await Array.fromAsync(findRoots(store.db, {}, 2))).flat())).toEqual([1]);
    expect(seqsOf(await jobs.listChildren(store.db, 2, 0, 2))).toEqual([3, 4]);
    expect(seqsOf(await jobs.listChildren(store.db, 2, 2500, 10))).toEqual([2501, 2502]);
    expect((await jobs.findLastChildren(store.db, [2]))[0]?.seq).toBe(2502);
    expect(seqsOf(await jobs.listUnfinishedJobs(store.db))).toEqual([1, 2, 3]);
    expect(seqsOf(await reloading.listStoppedDescendants(store.db, 2, 2, 9))).toEqual([4]);
  });

  test('blocks are found by any record in them, and keep every byte', async () => {
    const store = await freshStore();
    const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    const blocks = [blockOf(1, 2 ** 33, 5), blockOf(1, 0, 2 ** 33, everyByte), blockOf(2, 0)];
    await commit(store, (changes) => changes.blocks.set('', blockOf(1, 0)));
    await commit(store, (changes) =>
      blocks.forEach((block) => changes.blocks.set(placeOf(block.job, block.first), block)),
    );

    expect(await runs.findBlockHolding(store.db, 1, 2 ** 33 - 1)).toEqual(blocks[1]);
    expect(await runs.findBlockHolding(store.db, 1, 2 ** 33 + 4)).toEqual(blocks[0]);
    expect(await runs.findFirstRuns(store.db, 'blocks', [1, 2], 255)).toEqual([blocks[2]]);
    expect(firstsOf(await allOf(reloading.readBlockExtents(store.db, [2, 1])))).toEqual([0, 2 ** 33, 0]);
    await store.write((db) => Promise.all([0, 2 ** 33].map((first) => reloading.deleteRun(db, 'blocks', 1, first))));
    expect(await allOf(reloading.readBlockExtents(store.db, [1, 2]))).toMatchObject([{ job: 2, first: 0, count: 1 }]);
  });

  test('pieces are read in order and in pages, counted by agent, and deleted by kind', async () => {
    const store = await freshStore();
    const large = { count: 10, data: randomBytes(600_000) };
    await commit(store, (changes) => {
      changes.jobs.add(jobOf(1)).add(jobOf(2, { parent: 1 }));
      changes.pieces.push(
        pieceOf(1, 20, { ...large, agent: 'b' }),
        pieceOf(1, 0, large),
        pieceOf(2, 0, { count: 2 ** 32 }),
      );
      changes.pieces.push(pieceOf(1, 10, { ...large, rejected: 1 }));
    });

    expect(firstsOf(await runs.listPieces(store.db, 1, 0, 'all'))).toEqual([0, 10]);
    expect(firstsOf(await runs.listPieces(store.db, 1, 0, 'with rejections'))).toEqual([10]);
    expect(firstsOf(await Array.fromAsync(runs.readPieces(store.db, 1, 15, 'all')))).toEqual([10, 20]);
    expect(await reloading.findPiece(store.db, 1, 20)).toMatchObject({
      count: 10,
      skipped: 0,
      rejected: 0,
      agent: 'b',
    });
    expect(Object.fromEntries(await runs.countByAgent(store.db, jobOf(1, { jobCount: 2 })))).toEqual({
      a: 2 ** 32 + 20,
      b: 10,
    });
    await expect(commit(store, (changes) => changes.pieces.push(pieceOf(1, 0)))).rejects.toThrow(/unique/i);
    await store.write((db) => Promise.all([10, 20].map((first) => reloading.deleteRun(db, 'pieces', 1, first))));
    expect(await allOf(reloading.readPieceExtents(store.db, [1]))).toMatchObject([
      { job: 1, first: 0, count: 10, agent: 'a' },
    ]);
  });

  test('the extents of jobs come whole and in order, however the pages fall', async () => {
    const store = await freshStore();
    const sizes = [1, 4100, 0, 1999, 2000, 3];
    const rows = sizes.flatMap((size, place) => Array.from({ length: size }, (_, n) => pieceOf(place + 1, 10 * n)));
    await commit(store, (changes) => changes.pieces.push(...rows));

    const pages = await Array.fromAsync(reloading.readPieceExtents(store.db, [6, 5, 4, 3, 2, 1]));
    expect(Math.max(...pages.map((page) => page.length))).toBe(2000);
    expect(pages.flat().map(({ job, first }) => [job, first])).toEqual(rows.map(({ job, first }) => [job, first]));
  });

  test('leases, histories, checks and checkpoints are replaced and deleted', async () => {
    const store = await freshStore();
    const lease = {
      id: 'l',
      job: 1,
      agent: 'a',
      first: 0,
      count: 9,
      next: 0,
      state: 'live',
      careful: 0,
      hold: null,
      issuedAt: now,
    } as const;
    const [history, check] = [
      { job: 1, index: 3, history: '{}' },
      { job: 1, first: 3, count: 2, votes: '[]', version: 0 },
    ];
    const all = async () => [
      await listLeases(store.db),
      await listHistories(store.db),
      await listChecks(store.db, [1]),
      (await runs.findCheckpoint(store.db, 1, 3))?.toString(),
    ];
    for (const next of [1, 2]) {
      await commit(store, (changes) => {
        changes.leases.set('l', { ...lease, next });
        changes.histories.set(placeOf(1, 3), history);
        changes.checks.set(placeOf(1, 3), check);
        changes.checkpoints.set(placeOf(1, 3), { job: 1, index: 3, data: Buffer.from(`at ${next}`) });
      });
    }
    expect(await all()).toEqual([[{ ...lease, next: 2 }], [history], [check], 'at 2']);
    await commit(store, ({ leases, histories, checks }) => {
      leases.set('l', null);
      for (const rows of [histories, checks]) rows.set(placeOf(1, 3), null);
    });
    expect(await all()).toEqual([[], [], [], undefined]);
  });

  test('logs and the audit log keep any text, in order', async () => {
    const store = await freshStore();
    const text = JSON.stringify(awkward);
    await commit(store, ({ logs, audit }) => {
      logs.push(
        { root: 1, offset: 9, job: 2, at: 2, agent: 'a', source: 'task', text },
        { root: 1, offset: 0, job: 1, at: 1, agent: 'a', source: 'task', text },
      );
      for (const number of [1, 2, 3]) audit.push({ number, at: now, who: 'admin', action: 'submit', detail: text });
    });
    expect(await runs.listLogs(store.db, jobOf(1))).toEqual(
      [1, 2].map((at) => ({ at, agent: 'a', source: 'task', text: awkward })),
    );
    expect(await runs.listLogs(store.db, jobOf(2, { parent: 1 }))).toMatchObject([{ at: 2 }]);
    expect(await listAudit(store.db, 3, 1)).toEqual([
      { number: 2, at: now, who: 'admin', action: 'submit', detail: awkward },
    ]);
    expect(await findLastAudit(store.db)).toBe(3);
  });
});
