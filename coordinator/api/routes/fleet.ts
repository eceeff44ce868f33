import { Refusal, type PolicyVersion } from '@idlegrid/protocol';
import { findLatestPolicy, findPolicy, listPolicies } from '../../store/policies.ts';
import { findTokenById } from '../../store/tokens.ts';
import { summariseAgent } from '../../views/index.ts';
import { approveAll, controlAgent } from '../../writer/index.ts';
import { tokenOf } from '../access.ts';
import type { Handlers } from '../handlers.ts';
import { order, orderOnce } from '../orders.ts';

export const fleetHandlers = {
  enrol: ({ writer, caller, body }) =>
    writer.applyAfterCommit(async (grid) => {
      // Read again, because another PC may have used the link since this request came in.
      const token = await findTokenById(grid.batch.db, tokenOf(caller).id, grid.batch.now);
      return { name: grid.fleet.membership.enrol(token!, body) };
    }),

  listAgents: ({ writer: { grid } }) =>
    [...grid.fleet.agents.values()]
      .map((agent) => summariseAgent(grid, agent))
      .sort((a, b) => (a.name < b.name ? -1 : 1)),

  controlAgent({ params: { name, order: id }, body, ...call }) {
    const action = body.action === 'pools' ? 'set pools' : `${body.action} agent`;
    const detail = 'pools' in body ? `${name}: ${body.pools.join(', ')}` : name;
    return orderOnce(call, { id, action, detail }, (grid, done) => {
      controlAgent(grid, name, body);
      done();
    });
  },

  approveAgents: async (call) => ({
    names: await order(call, 'approve agents', (names: string[]) => names.join(', '), approveAll),
  }),

  async getPolicy({ writer: { store }, params: { version } }) {
    const policy = await (version === undefined ? findLatestPolicy(store.db) : findPolicy(store.db, version));
    if (!policy) throw new Refusal(404, `The policy has no version ${version}. "idlegrid policy history" lists them.`);
    return policy;
  },

  listPolicies: ({ writer: { store } }) => listPolicies(store.db),

  applyPolicy: ({ body, ...call }) =>
    order<PolicyVersion>(
      call,
      'apply policy',
      ({ version }) => `version ${version}`,
      (grid) => grid.fleet.applyPolicy(body, call.caller.name),
    ),
} satisfies Partial<Handlers>;
