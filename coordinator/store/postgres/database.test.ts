import { once } from 'node:events';
import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { describeWithPostgres, joinDatabase, newPlace, openStore } from '../../../test/support/stores.ts';
import { Authority } from '../../api/authority.ts';
import { migrations } from '../migrations.ts';
import { readSetting, writeSetting } from '../settings.ts';
import { postgresDatabase } from './database.ts';

test.each([
  'postgres://grid:hunter2/x@db/grid',
  'postgres://grid:1234/hunter2@db/grid',
  'postgres://grid:1234?hunter2@db/grid',
  'postgres://grid:1234#hunter2@db/grid',
  'postgres://grid:hunter2@db:port/grid',
  'mysql://grid:hunter2@db/grid',
  'host=db password=hunter2',
])('%s is refused without being repeated', async (url) => {
  await expect(postgresDatabase(url).setUp(async () => {})).rejects.toThrow(
    /^The database (must be a URL like|URL cannot be read)(?!.*hunter2)/,
  );
});

describeWithPostgres('coordinators on one database', (server) => {
  /** Their user owns the database and has no other right, as the manual has it. */
  async function leaderAndStandby() {
    const place = await newPlace(server());
    const name = new URL(place.databaseUrl!).pathname.slice(1);
    const owner = `create user ${name} password '${server().password}'; alter database ${name} owner to ${name}`;
    await server().sql(place.databaseUrl!, owner);
    place.databaseUrl = place.databaseUrl!.replace('//grid:', `//${name}:`);
    const [first, standby] = [await joinDatabase(place), await joinDatabase(place)];
    const term = (await first.lead())!;
    const onServer = (text: string) => server().sql(place.databaseUrl!, text);
    const state = async () => (await onServer(`select value from settings where key = 'state'`))[0]?.value;
    return { place, first, standby, term, onServer, state };
  }

  test('that start together make one authority, and one of them leads', async () => {
    const url = await server().freshDatabase();
    const databases = Array.from({ length: 5 }, () => postgresDatabase(url));
    for (const database of databases) onTestFinished(() => database.close());
    const authorities = await Promise.all(databases.map((each) => each.setUp((db) => Authority.open(db, Date.now()))));
    expect(new Set(authorities.map(({ pin }) => pin)).size).toBe(1);
    const terms = (await Promise.all(databases.map((each) => each.lead()))).filter((term) => term !== undefined);
    for (const { store } of terms) onTestFinished(() => store.close());
    expect(terms).toHaveLength(1);
  });

  test('a leader renews its lead, and hands it over when it closes', async () => {
    const { standby, term, onServer } = await leaderAndStandby();
    await onServer(`update leadership set "expiresAt" = now() + interval '1 day'`);
    await expect
      .poll(() => onServer(`select from leadership where "expiresAt" < now() + interval '1 minute'`))
      .toHaveLength(1);
    expect(await standby.lead()).toBeUndefined();
    await term.store.close();
    await onServer(`update leadership set "expiresAt" = 'infinity'`);
    await expect.poll(() => standby.lead()).toBeDefined();
  });

  test('a leader whose epoch has passed commits nothing, though its connections are open', async () => {
    const { term, onServer, state } = await leaderAndStandby();
    await onServer('update leadership set epoch = epoch + 1');
    await expect(term.store.write((db) => writeSetting(db, 'state', 'stale'))).rejects.toThrow(/taken the lead/);
    expect(term.lost.aborted).toBe(true);
    expect(await state()).toBeUndefined();
  });

  test('the epoch cannot change under a write', async () => {
    const { term, onServer, state } = await leaderAndStandby();
    await term.store.write(async (db) => {
      await expect(onServer('set lock_timeout = 50; update leadership set epoch = epoch + 1')).rejects.toThrow(
        /lock timeout/,
      );
      await writeSetting(db, 'state', 'kept');
    });
    expect(await state()).toBe('kept');
  });

  test('a takeover undoes the open transaction of an expired leader', async () => {
    const { standby, term, onServer, state } = await leaderAndStandby();
    const stale = term.store.write(async (db) => {
      await writeSetting(db, 'state', 'stale');
      await sql`select pg_sleep(50)`.execute(db); // As when it has frozen in the middle of a statement.
    });
    const failure = stale.catch((error) => error);
    await expect.poll(() => onServer(`select from pg_stat_activity where wait_event = 'PgSleep'`)).toHaveLength(1);
    let next;
    while (!(next = await standby.lead())) await onServer(`update leadership set "expiresAt" = now()`);
    await next.store.write((db) => writeSetting(db, 'state', 'new'));
    expect(await failure).toBeInstanceOf(Error);
    expect(term.lost.aborted).toBe(true);
    expect(await state()).toBe('new');
  });

  test('a lost connection ends the term, and the same coordinator can lead again', async () => {
    const { first, term } = await leaderAndStandby();
    await term.store.write((db) => writeSetting(db, 'state', 'kept'));
    await Promise.all([once(term.lost, 'abort'), server().restart('crash')]);
    await expect(readSetting(term.store.db, 'state')).rejects.toBe(term.lost.reason);
    expect(await readSetting((await first.lead())!.store.db, 'state')).toBe('kept');
  });

  test('a newer release deposes an older leader as it migrates, and the older one then stays out', async () => {
    const { place, standby, term } = await leaderAndStandby();
    migrations.push(() => ['alter table jobs add column later text']);
    await joinDatabase(place).finally(() => migrations.pop());
    await expect(term.store.write((db) => writeSetting(db, 'state', 'stale'))).rejects.toBeInstanceOf(Error);
    await expect.poll(() => standby.lead().catch(String)).toMatch(/from a newer Idlegrid/);
  });

  test.each([
    ['off', 'on'],
    ['local', 'on'],
    ['remote_write', 'on'],
    ['remote_apply', 'remote_apply'],
  ])("commits wait for replicas and timeouts are its own, where the server's default is %s", async (usual, sync) => {
    const place = await newPlace(server());
    await server().setDefaults(place.databaseUrl!, { synchronous_commit: usual, lock_timeout: '5s' });
    const settings = sql`select current_setting('synchronous_commit') as sync, current_setting('statement_timeout') as statement,
      current_setting('idle_in_transaction_session_timeout') as idle, current_setting('lock_timeout') as lock`;
    const { rows } = await (await openStore(place)).write((db) => settings.execute(db));
    expect(rows).toEqual([{ sync, statement: '1min', idle: '7s', lock: '0' }]);
  });

  test('a database that cannot be used is explained, without the password', async () => {
    const url = await server().freshDatabase();
    const problemWith = (each: string) =>
      postgresDatabase(each)
        .setUp(async () => 'none')
        .catch(String);
    await server().sql(url, 'create table jobs (title text)');
    await server().sql(url, `create database latin encoding 'LATIN1' template template0`);
    const problems = [
      await problemWith(url),
      await problemWith(url.replace(server().password, `${server().password}!`)),
      await problemWith(url.replace(/test\d+/, 'absent')),
      await problemWith(url.replace(/test\d+/, 'latin')),
      await problemWith(`${url}%2Fnowhere`),
    ];
    const remedies = [
      /database of its own/,
      /Check the user and the password/,
      /Make it first/,
      /UTF8/,
      /is running there/,
    ];
    expect(problems).toEqual(remedies.map((remedy) => expect.stringMatching(remedy)));
    expect(problems.join()).not.toContain(server().password);
    expect(await server().sql(url, `select tablename from pg_tables where schemaname = 'public'`)).toEqual([
      { tablename: 'jobs' },
    ]);
  });
});
