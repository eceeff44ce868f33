import { Refusal, type PolicyVersion } from '@idlegrid/protocol';
import { findLatestPolicy, findPolicy, listPolicies } from '../../store/policies.ts';
import type { Db } from '../../store/tables.ts';
import { findTokenById } from '../../store/tokens.ts';
import { summariseAgents } from '../../views/index.ts';
import { approveAll, controlAgent } from '../../writer/index.ts';
import { tokenOf } from '../access.ts';
import { peerOf } from '../addresses.ts';
import type { Handlers } from '../handlers.ts';
import { order, orderOnce } from '../orders.ts';

export const fleetHandlers = {
  enrol: ({ writer, caller, request, body }) =>
    writer.applyAfterCommit(async (grid) => {
      // Read again, because another PC may have used the link since this request came in.
      const token = await findTokenById(grid.batch.db, tokenOf(caller).id, grid.batch.now);
      const { membership } = grid.fleet;
      return { name: membership.enrol(token!, body, await membership.originOf(body, peerOf(request))) };
    }),

  listAgents: ({ writer, reader, caller }) =>
    summariseAgents(writer.grid, reader, { forAdmin: caller.role === 'admin' }),

  controlAgent({ params: { name, id: meant, order: id }, body, ...call }) {
    const action = body.action === 'pools' ? 'set pools' : `${body.action} agent`;
    const detail = 'pools' in body ? `${name}: ${body.pools.join(', ')}` : name;
    return orderOnce(call, { id, action, detail }, (grid, done) => {
      if (meant !== undefined && grid.fleet.named(name).id !== meant)
        throw new Refusal(
          409,
          `That ${name} has been revoked, and another PC has its name now. Look at the new one first.`,
        );
      controlAgent(grid, name, body);
      done();
    });
  },

  approveAgents: async (call) => ({
    names: await order(call, 'approve agents', (names: string[]) => names.join(', '), approveAll),
  }),

  getPolicy: ({ writer: { store }, params: { version } }) => versionOfPolicy(store.db, version),

  listPolicies: ({ writer: { store } }) => listPolicies(store.db),

  applyPolicy: ({ body, ...call }) =>
    order<PolicyVersion>(
      call,
      'apply policy',
      ({ version }) => `version ${version}`,
      (grid) => grid.fleet.applyPolicy(body, call.caller.name),
    ),
} satisfies Partial<Handlers>;

/** Without a number, the one in force. */
export async function versionOfPolicy(db: Db, version: number | undefined): Promise<PolicyVersion> {
  const found = await (version === undefined ? findLatestPolicy(db) : findPolicy(db, version));
  if (!found) throw new Refusal(404, `The policy has no version ${version}. "idlegrid policy history" lists them.`);
  const { file: _, ...policy } = found;
  return policy;
}
