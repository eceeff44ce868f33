// The table is a SQLite file sent with the task. For a database server, connect to it here and set `network: true`.
import { DatabaseSync } from 'node:sqlite';
import { call, context, type Step } from 'idlegrid/task';

interface Cursor {
  lastId: number;
  pages: number;
}

function openInvoices(): DatabaseSync {
  return new DatabaseSync(context().file('invoices.db'), { readOnly: true });
}

/** The iterator's step. It seeks by key and not by offset, so a late page costs no more than the first. */
export function nextPage({ lastId, pages }: Cursor): Step<Cursor> {
  using invoices = openInvoices();
  const page = 'select max(id) as id from (select id from invoices where id > ? order by id limit 100)';
  const { id } = invoices.prepare(page).get(lastId) as { id: number | null };
  return id === null ? null : { state: { lastId: id, pages: pages + 1 }, jobs: [call(audit, lastId, id)] };
}

export function audit(afterId: number, lastId: number): void {
  using invoices = openInvoices();
  const wrong = invoices.prepare('select id from invoices where id > ? and id <= ? and net + tax <> gross');
  for (const { id } of wrong.all(afterId, lastId)) console.log(`Invoice ${String(id)} does not add up.`);
}
