import type { AuditRow, Db } from './tables.ts';

/** The detail is stored as JSON, since it may quote a command, and PostgreSQL refuses a NUL. */
export async function listAudit(db: Db, before: number, limit: number): Promise<AuditRow[]> {
  const rows = await db
    .selectFrom('audit')
    .selectAll()
    .where('number', '<', before)
    .orderBy('number', 'desc')
    .limit(limit)
    .execute();
  return rows.map((row) => ({ ...row, detail: JSON.parse(row.detail) as string }));
}

export async function findLastAudit(db: Db): Promise<number> {
  return (await listAudit(db, Number.MAX_SAFE_INTEGER, 1))[0]?.number ?? 0;
}
