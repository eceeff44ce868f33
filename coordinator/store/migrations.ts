// Migrations only go forward. A released one is never edited: add another.
import { GridError } from '@idlegrid/basics';
import { sql } from 'kysely';
import { secondFormat } from './second-format.ts';
import { readSetting, writeSetting } from './settings.ts';
import type { Statement, Vocabulary } from './store.ts';
import type { Db } from './tables.ts';

export type { Vocabulary };

const firstSchema = ({ int, key, bytes }: Vocabulary): string[] => {
  const job = `
    seq ${int} primary key, id ${key} not null unique, root ${int} not null, parent ${int}, previous ${int},
    kind text not null, state text not null, paused ${int} not null,
    name text not null, key text, submitter text not null, task text, options text not null,
    "delayMs" ${int} not null, "notBefore" ${int} not null, input text, "inputBytes" ${int} not null, iteration text,
    verification text,
    total ${int} not null, results ${int} not null, skipped ${int} not null, rejected ${int} not null,
    "openInputs" ${int} not null, "logBytes" ${int} not null, error text,
    "createdAt" ${int} not null, "endedAt" ${int}, "expiresAt" ${int},
    check (results + skipped + rejected <= total),
    check ((state = 'pending' or state = 'active') = ("endedAt" is null)),
    check (state <> 'done' or results + skipped + rejected = total)`;
  const run = `job ${int} not null, first ${int} not null, count ${int} not null check (count > 0)`;
  const block = `${run}, data ${bytes} not null, primary key (job, first)`;
  const piece = `${run}, skipped ${int} not null, rejected ${int} not null, agent text not null,
    data ${bytes} not null, primary key (job, first)`;
  return [
    `create table tokens (id ${key} primary key, hash ${key} not null unique, name text not null, role text not null,
      pools text not null, many ${int} not null, state text not null, "createdAt" ${int} not null, "expiresAt" ${int})`,
    `create table "signIns" (hash ${key} primary key, token text not null, "expiresAt" ${int} not null)`,
    `create table agents (id ${key} primary key, name ${key} not null unique, "credentialHash" ${key} not null unique,
      pools text not null, standing text not null, instance text, machine text, twin text,
      interfaces text not null, "lastSeenAt" ${int})`,
    `create table policies (version ${int} primary key, text text not null, author text not null,
      "createdAt" ${int} not null)`,
    `create table blobs (hash ${key} primary key, bytes ${int}, "usedAt" ${int} not null)`,
    `create table "blobParts" (hash ${key} not null, number ${int} not null, data ${bytes} not null,
      primary key (hash, number))`,
    `create table tasks (hash ${key} primary key, definition text not null)`,
    `create table jobs (${job})`,
    `create index "jobsUnfinished" on jobs (seq) where "endedAt" is null`,
    `create index "jobsExpiring" on jobs ("expiresAt") where "expiresAt" is not null`,
    `create table "archivedJobs" (${job})`,
    ...['jobs', 'archivedJobs'].flatMap((table) => [
      `create index "${table}Roots" on "${table}" (seq) where parent is null`,
      `create index "${table}ByParent" on "${table}" (parent, seq) where parent is not null`,
      `create index "${table}ByRoot" on "${table}" (root, seq) where parent is not null`,
    ]),
    `create table blocks (${block})`,
    `create table "archivedBlocks" (${block})`,
    `create table pieces (${piece})`,
    `create table "archivedPieces" (${piece})`,
    `create view "allJobs" as select * from jobs union all select * from "archivedJobs"`,
    `create view "allBlocks" as select * from blocks union all select * from "archivedBlocks"`,
    `create view "allPieces" as select * from pieces union all select * from "archivedPieces"`,
    `create table leases (id ${key} primary key, ${run}, agent text not null, next ${int} not null, state text not null,
      careful ${int} not null, "issuedAt" ${int} not null, check (next >= first and next < first + count))`,
    `create table histories (job ${int} not null, "index" ${int} not null, history text not null,
      primary key (job, "index"))`,
    `create table checkpoints (job ${int} not null, "index" ${int} not null, data ${bytes} not null,
      primary key (job, "index"))`,
    `create table checks (${run}, votes text not null, primary key (job, first))`,
    `create table audit (number ${int} primary key, at ${int} not null, who text not null, action text not null,
      detail text not null)`,
    `create table activity (at ${int} primary key, "coreMs" ${int} not null, records ${int} not null)`,
    `create table "idleHistories" (pool ${key} primary key, history text not null)`,
    `create table logs (root ${int} not null, "offset" ${int} not null, job ${int} not null, at ${int} not null,
      agent text not null, text text not null, primary key (root, "offset"))`,
    `create table schedules (name ${key} primary key, definition text not null, submitter text not null,
      "nextAt" ${int}, "lastAt" ${int}, "lastJob" text)`,
    `create table deletions (seq ${int} primary key, id ${key} not null unique, purged ${int} not null,
      at ${int} not null)`,
    `create index "deletionsByAge" on deletions (purged, at)`,
  ];
};

/** A database's format is the number of these that it has had. Every table needs a primary key, for backups. */
export const migrations: ((vocabulary: Vocabulary) => Statement[])[] = [firstSchema, secondFormat];

/** Refuses a format that is newer than this release. */
export async function readFormat(db: Db): Promise<number> {
  const format = Number((await readSetting(db, 'schema')) ?? 0);
  if (format <= migrations.length) return format;
  throw new GridError(
    `This database has format ${format}, from a newer Idlegrid; this one reads up to ${migrations.length}. Upgrade the coordinator.`,
  );
}

/** Brings the schema up to a format. Run it in a transaction, so that a failure changes nothing. */
export async function migrate(db: Db, vocabulary: Vocabulary, to = migrations.length): Promise<void> {
  await sql`create table if not exists settings (key text primary key, value text not null)`.execute(db);
  const from = await readFormat(db);
  if (from === to) return;
  for (const statement of migrations.slice(from, to).flatMap((migration) => migration(vocabulary))) {
    await (typeof statement === 'string' ? sql.raw(statement).execute(db) : statement(db));
  }
  await writeSetting(db, 'schema', String(to));
}
