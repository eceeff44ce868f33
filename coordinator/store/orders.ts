import type { Db } from './tables.ts';

export async function wasCarriedOut(db: Db, id: string): Promise<boolean> {
  return (await db.selectFrom('orders').select('id').where('id', '=', id).executeTakeFirst()) !== undefined;
}

export async function insertOrder(db: Db, id: string, at: number): Promise<void> {
  await db
    .insertInto('orders')
    .values({ id, at })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}
