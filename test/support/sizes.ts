// A root's figures are kept up to date as things change. This measures them anew, and compares.
import { sql } from 'kysely';
import { jobRowBytes } from '../../coordinator/store/sizes.ts';
import type { Db } from '../../coordinator/store/tables.ts';

const sumOf = (what: string, table: string, more = '') =>
  sql.raw(`(select coalesce(sum(${what}), 0) from "${table}" where job = seq ${more})`);

/** It leaves out the answer that an iterator is unfolding, which is stored only for moments. */
export async function miscountedSizes(db: Db) {
  const { rows } = await sql<Record<string, unknown>>`
    select id, "rowBytes", "fileBytes", unfetched, measured.* from jobs join (select root as sized,
      sum(${sql.lit(jobRowBytes)} + ${sumOf('length(data)', 'blocks', "and (kind <> 'iterator' or first = 0)")}
        + ${sumOf('length(data)', 'pieces')}) as "true rowBytes",
      sum(${sumOf('bytes', 'inputFiles')} + ${sumOf('bytes', 'outputFiles')}) as "true fileBytes",
      sum(${sumOf('1', 'outputFiles', 'and "expiresAt" is null')}) as "true unfetched"
    from jobs group by root) as measured on seq = sized`.execute(db);
  return rows.flatMap((row) =>
    ['rowBytes', 'fileBytes', 'unfetched']
      .filter((figure) => Number(row[figure]) !== Number(row[`true ${figure}`]))
      .map(
        (figure) =>
          `Job ${String(row.id)} counts ${Number(row[figure])} ${figure}, and has ${Number(row[`true ${figure}`])}.`,
      ),
  );
}
