import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { testPolicy, TestGrid } from '../support/grid.ts';
import { ScriptedAgent } from '../support/scripted-agent.ts';

test('a chore that fails is logged once, drops no agent, keeps no other from its turn, and is tried again', async () => {
  const grid = new TestGrid([]);
  grid.databaseUrl = '';
  await grid.serve();
  await grid.applyPolicy(testPolicy());
  const agent = await ScriptedAgent.start(grid, 'pc');
  const database = new Sqlite(join(grid.dataDir, 'idlegrid.db'));
  onTestFinished(() => void database.close());
  const count = (rows: string) => database.prepare(`select count(*) from ${rows}`).pluck().get();
  database.exec(`create trigger refuse before delete on blocks begin select raise(abort, 'on purpose'); end`);

  const id = await grid.submit(['--exec', 'cat', '--range', '1..1', '--pool', 'none']);
  await grid.api.call('controlJob', { id, body: { action: 'cancel' } });
  await grid.api.call('deleteJob', { id });
  await grid.coordinator.says(/cannot purge deleted jobs/);
  database.exec('create table ballast as select zeroblob(99999); drop table ballast');
  await expect.poll(() => database.pragma('freelist_count', { simple: true })).toBe(0);
  expect(count('blocks')).toBe(1);

  database.exec('drop trigger refuse');
  await expect.poll(() => count('blocks')).toBe(0);
  expect(grid.coordinator.stderr.match(/cannot purge/g)).toHaveLength(1);
  expect(agent.socket.readyState).toBe(agent.socket.OPEN);
});
