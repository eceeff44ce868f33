// Format 1 kept how PCs joined and left only in the audit log, and without their addresses.
import { newId } from '@idlegrid/basics';
import type { Joining } from '@idlegrid/protocol';
import { findRevokedLike } from './agents.ts';
import type { Db } from './tables.ts';

export async function recallJoinings(db: Db): Promise<void> {
  const actions = ['enrol agent', 'approve agent', 'approve agents', 'revoke agent'];
  const entries = await db.selectFrom('audit').selectAll().where('action', 'in', actions).orderBy('number').execute();
  const rollOuts = await db.selectFrom('tokens').select('id').where('many', '=', 1).execute();
  const unapproved = new Set<string>();
  for (const { at, who, action, detail } of entries) {
    const name = JSON.parse(detail) as string;
    if (action === 'enrol agent') {
      const [, linkName = '', id = ''] = /^(.*) \((\w+)\)$/s.exec(who)!;
      const revokedBefore = await findRevokedLike(db, name, null);
      const joining: Joining = { at, from: null, link: { id, name: linkName }, revokedBefore };
      await db
        .updateTable('agents')
        .set({ joining: JSON.stringify(joining) })
        .where('name', '=', name)
        .execute();
      if (rollOuts.some((token) => token.id === id)) unapproved.add(name);
    } else if (action === 'revoke agent') {
      const wasApproved = Number(!unapproved.delete(name));
      await db.insertInto('revokedAgents').values({ id: newId(), name, address: null, wasApproved, at }).execute();
    } else if (action === 'approve agent') unapproved.delete(name);
    else unapproved.clear();
  }
}
