// Makes sqlite.tar.gz and postgresql.tar.gz: what release 0.1.0 (commit 6370e36) stored, for slow/released.test.ts.
//
//   node test/released/make.ts CHECKOUT      with that commit built in CHECKOUT, and faketime installed
//
// The clock is put back to 2024, so that all that can run out has done so, and the test sees the same in any year.
// Each archive holds the coordinator's folder `grid`, `grid.backup`, the folder `agent`, and `notes.json`, which has
// the links, the jobs' ids and what the release said of its grid. The keys and passwords in them guard nothing.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { startPostgres } from '../support/postgres.ts';

const checkout = resolve(process.argv[2]!);

async function make(name: string, databaseUrl?: string) {
  const dir = mkdtempSync(join(tmpdir(), 'idlegrid-released-'));
  const fill = spawn(
    'faketime',
    ['2024-03-01 09:00', process.execPath, join(import.meta.dirname, 'fill.ts'), checkout],
    {
      cwd: dir,
      env: { PATH: process.env.PATH, TZ: 'UTC', DONT_FAKE_MONOTONIC: '1', IDLEGRID_DATABASE: databaseUrl },
      stdio: 'inherit',
    },
  );
  if ((await once(fill, 'exit'))[0] !== 0) throw new Error(`Could not fill the grid in ${dir}.`);
  const parts = ['grid', 'grid.backup', 'agent', 'notes.json'];
  if (databaseUrl) {
    const dump = execFileSync('pg_dump', ['--inserts', '--no-owner', databaseUrl], { encoding: 'utf8' });
    // Without its settings and psql's commands, the dump loads through any client into any version.
    writeFileSync(join(dir, 'database.sql'), dump.replace(/^(SET |\\\w*restrict ).*\n/gm, ''));
    parts.push('database.sql');
  }
  const archive = join(import.meta.dirname, `${name}.tar.gz`);
  // `trees` describes the sandboxes of the machine that made it.
  execFileSync('tar', ['-czf', archive, '--exclude=agent/trees', '--owner=0', '--group=0', ...parts], { cwd: dir });
  rmSync(dir, { recursive: true });
}

await make('sqlite');
const server = await startPostgres();
await make('postgresql', await server.freshDatabase()).finally(() => server.remove());
