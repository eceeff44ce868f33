// Which version of its task made which of a job's records.
import type { Version } from '@idlegrid/protocol';
import { listLabels } from '../store/amendments.ts';
import { findJobBySeq, type StoredJob } from '../store/jobs.ts';
import { visitPieces } from '../store/runs.ts';
import type { Db } from '../store/tables.ts';

const rangesListed = 10_000;

/** A root has those of its whole workflow, and a map or a call its own. Their numbers are the same in both. */
export async function listVersions(db: Db, job: StoredJob): Promise<Version[]> {
  const isRoot = job.parent === null;
  if (job.amended === 0 || (!isRoot && job.kind !== 'map' && job.kind !== 'call')) return [];
  const around = new Set<number>();
  for (let each: StoredJob | undefined = job; each; each = await findJobBySeq(db, each.parent ?? 0))
    around.add(each.seq);

  const blank = (): Pick<Version, 'records' | 'ranges' | 'omittedRanges'> => ({
    records: 0,
    ranges: [],
    omittedRanges: 0,
  });
  let latest: Version = { number: 1, name: job.name, changed: [], at: job.createdAt, by: job.submitter, ...blank() };
  const versions = new Map([[0, latest]]);
  for (const [place, { number, job: target, name, changed, at, who }] of (await listLabels(db, job.root)).entries()) {
    if (!isRoot && (!around.has(target) || number > job.version)) continue;
    latest = { number: place + 2, name: name ?? latest.name, changed, at, by: who, ...blank() };
    versions.set(number, latest);
  }
  if (versions.size === 1) return [];

  const ends = new Map<Version, number>();
  await visitPieces(db, job, ({ first, count, version: number }) => {
    // A retry during the reading may bring a version that is not listed.
    const version = versions.get(number);
    if (!version) return;
    version.records += count;
    if (job.kind !== 'map') return;
    const follows = ends.get(version) === first;
    ends.set(version, first + count);
    if (follows && version.omittedRanges === 0) version.ranges.at(-1)!.count += count;
    else if (version.ranges.length < rangesListed) version.ranges.push({ first, count });
    else if (!follows) version.omittedRanges++;
  });
  return [...versions.values()];
}
