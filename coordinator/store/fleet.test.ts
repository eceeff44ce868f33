// What the store keeps besides jobs.
import { randomBytes } from 'node:crypto';
import { parsePolicy, IdleHistory } from '@idlegrid/policy';
import { sha256 } from '@idlegrid/basics';
import { blobPartBytes } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { commit, idOf, onEachDatabase, openStore } from '../../test/support/stores.ts';
import { addActivity, deleteActivity, listActivity } from './activity.ts';
import { deleteAgent, listAgents, type StoredAgent } from './agents.ts';
import { findBlobPart, findBlobSizes, putBlobPart, sealBlob } from './blobs.ts';
import { listIdleHistories, saveIdleHistory } from './idle-histories.ts';
import { findLatestPolicy, findPolicy, insertPolicy, listPolicies } from './policies.ts';
import { deleteSchedule, listSchedules, recordFiring, replaceSchedule, type Schedule } from './schedules.ts';
import { deleteSignIn, findSignedInToken, insertSignIn } from './sign-ins.ts';
import { findToken, findTokenById, insertToken, listTokens, retireToken } from './tokens.ts';

const now = 1_800_000_000_000;

onEachDatabase((freshPlace) => {
  const freshStore = async () => openStore(await freshPlace());

  test('agents are listed by name', async () => {
    const store = await freshStore();
    const unseen = {
      instance: null,
      machine: null,
      twin: null,
      bench: null,
      offer: null,
      joining: null,
      interfaces: [],
      lastSeenAt: null,
    };
    const agents = ['Zed', 'ana', 'Émile'].map((name): StoredAgent => ({
      id: name,
      name,
      credentialHash: name,
      pools: ['sales'],
      standing: 'active',
      ...unseen,
    }));
    await commit(store, (changes) => agents.toReversed().forEach((agent) => changes.agents.add(agent)));
    await commit(store, (changes) => changes.agents.add(Object.assign(agents[0]!, { twin: { at: now, from: '::1' } })));
    await store.write((db) => deleteAgent(db, agents[1]!, now));
    expect(await listAgents(store.db)).toEqual([agents[0], agents[2]]);
  });

  test('tokens are found by their secret, expire, and are retired', async () => {
    const store = await freshStore();
    const token = {
      id: 't',
      role: 'agent' as const,
      name: 'n',
      team: null,
      pools: ['p'],
      many: true,
      createdAt: now,
      expiresAt: now + 1,
    };
    await store.write((db) => insertToken(db, { ...token, secret: 'secret' }));
    expect(await findToken(store.db, 'secret', now)).toEqual({ ...token, state: 'valid' });
    expect(await findToken(store.db, 'other', now)).toBeUndefined();
    expect((await findTokenById(store.db, 't', now + 1))?.state).toBe('expired');
    await store.write((db) => retireToken(db, 't', 'revoked'));
    expect(await listTokens(store.db, now)).toEqual([{ ...token, state: 'revoked' }]);
  });

  test("sign-ins expire and end, and a token's oldest make room", async () => {
    const store = await freshStore();
    const token = { id: 't', secret: 's', name: 'n', pools: [], many: false, createdAt: now, expiresAt: null };
    await store.write(async (db) => {
      await insertToken(db, { ...token, role: 'view', team: 'a' });
      for (let n = 0; n <= 100; n++) await insertSignIn(db, { hash: `${n}`, token: 't', expiresAt: now + 1 + n }, now);
      await deleteSignIn(db, '50');
    });
    const find = async (hash: string, at = now) => (await findSignedInToken(store.db, hash, at))?.id;
    expect(await Promise.all([find('1'), find('1', now + 2), find('0'), find('50')])).toEqual([
      't',
      undefined,
      undefined,
      undefined,
    ]);
  });

  test('a blob is usable once it matches its hash, and then never changes', async () => {
    const store = await freshStore();
    const data = randomBytes(blobPartBytes + 1);
    const hash = sha256(data);
    const put = (number: number, part: Buffer) => store.write((db) => putBlobPart(db, hash, number, part, now));
    await put(0, data.subarray(0, -1));
    await expect(sealBlob(store, hash, data.length, now)).rejects.toThrow(/Part 1 .* missing/);
    await put(1, Buffer.of(~data.at(-1)!));
    await expect(sealBlob(store, hash, data.length, now)).rejects.toThrow(/does not match/);
    expect(await findBlobSizes(store.db, [hash])).toEqual(new Map());
    await put(1, data.subarray(-1));
    await sealBlob(store, hash, data.length, now);
    await put(1, Buffer.from('late'));
    expect(await findBlobSizes(store.db, [hash])).toEqual(new Map([[hash, data.length]]));
    expect(await findBlobPart(store.db, hash, 1)).toEqual(data.subarray(-1));
  });

  test('policies have versions, after the built-in one', async () => {
    const store = await freshStore();
    expect((await findLatestPolicy(store.db)).version).toBe(0);
    const policies = [1, 2].map((version) => ({
      version,
      text: `[default] # é ${version}\r\n`,
      author: 'a',
      file: version === 1 ? null : 'f',
      createdAt: now,
    }));
    for (const policy of policies) await store.write((db) => insertPolicy(db, policy));
    expect([await findPolicy(store.db, 1), await findLatestPolicy(store.db)]).toEqual(policies);
    expect((await listPolicies(store.db)).map(({ version }) => version)).toEqual([2, 1, 0]);
    // A policy's text is stored bare, so it must never hold what PostgreSQL cannot.
    expect(() => parsePolicy('[default] # \0')).toThrow(/line 1/i);
  });

  test('schedules are replaced, and remember their firings', async () => {
    const store = await freshStore();
    const definition = { cron: '0 2 * * *', tasks: [] } as unknown as Schedule['definition'];
    const schedule = {
      name: 'nightly',
      definition,
      submitter: 'a',
      team: 'default',
      pools: [],
      token: idOf(2),
      isStopped: false,
      nextAt: now,
      lastAt: null,
      lastJob: null,
    };
    const others = { ...schedule, team: 'sales' };
    const fired = { ...schedule, nextAt: now + 1, lastAt: now, lastJob: idOf(1) };
    await store.write(async (db) => {
      for (const name of ['nightly', 'nightly', 'weekly']) await replaceSchedule(db, { ...schedule, name });
      for (const name of ['nightly', 'weekly']) await replaceSchedule(db, { ...others, name });
      await recordFiring(db, fired);
      await deleteSchedule(db, { ...schedule, name: 'weekly' });
    });
    expect(await listSchedules(store.db)).toEqual([fired, others, { ...others, name: 'weekly' }]);
  });

  test('activity adds up, and idle history is replaced', async () => {
    const store = await freshStore();
    const placed = (timezone: string, pcs: number) => ({
      pool: '',
      timezone,
      history: new IdleHistory({ pcs: [pcs] }),
    });
    const saved = [placed('UTC', 1), placed('Asia/Tokyo', 2), placed('UTC', 3)];
    await store.write(async (db) => {
      for (const at of [now - 1, now, now]) await addActivity(db, { at, coreMs: 2 ** 32, records: 1 });
      await deleteActivity(db, now);
      for (const each of saved) await saveIdleHistory(db, each);
    });
    expect(await listActivity(store.db, 0)).toEqual([{ at: now, coreMs: 2 ** 33, records: 2 }]);
    expect(JSON.stringify(await Array.fromAsync(listIdleHistories(store.db)))).toBe(JSON.stringify(saved.slice(1)));
  });
});
