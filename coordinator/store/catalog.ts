// The tables of a format, found by running its migrations. Backups go by this, so no table can be left out of them.
import { sql } from 'kysely';
import { migrate } from './migrations.ts';
import { connectSqlite, sqliteVocabulary } from './sqlite-connection.ts';

export interface Table {
  name: string;
  columns: { name: string; type: 'INTEGER' | 'TEXT' | 'BLOB' }[];
  key: string[];
}

type Column = Table['columns'][number] & { table: string; pk: number };

export async function listTables(format: number): Promise<Table[]> {
  const { db } = connectSqlite(':memory:');
  await migrate(db, sqliteVocabulary, format);
  const { rows } = await sql<Column>`select t.name as "table", c.name, c.type, c.pk
    from sqlite_schema t, pragma_table_info(t.name) c where t.type = 'table' order by t.rowid, c.cid`.execute(db);
  await db.destroy();
  return [...Map.groupBy(rows, ({ table }) => table)].map(([table, columns]) => {
    const key = columns.filter(({ pk }) => pk > 0).sort((a, b) => a.pk - b.pk);
    if (key.length === 0) throw new Error(`The table ${table} needs a primary key, by which a backup reads it.`);
    return {
      name: table,
      columns: columns.map(({ name, type }) => ({ name, type })),
      key: key.map(({ name }) => name),
    };
  });
}
