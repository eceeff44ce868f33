import { Refusal, type PolicyVersion } from '@idlegrid/protocol';
import { onAgentControl, onApproveAll } from '../../scheduler/controls.ts';
import { onEnrol, onPolicy } from '../../scheduler/enrolment.ts';
import { summariseAgent } from '../../scheduler/summaries.ts';
import { findLatestPolicy, findPolicy, listPolicies } from '../../store/policies.ts';
import { findTokenById } from '../../store/tokens.ts';
import { tokenOf } from '../access.ts';
import { order, type Handlers } from '../handlers.ts';

export const fleetHandlers = {
  enrol: ({ scheduler, caller, body }) =>
    scheduler.applyAfterCommit(async (grid) => {
      // Read again, because another PC may have used the link since this request came in.
      const token = await findTokenById(grid.db, tokenOf(caller).id, grid.now);
      return { name: onEnrol(grid, token!, body) };
    }),

  listAgents: ({ scheduler: { grid } }) =>
    [...grid.agents.values()].map((agent) => summariseAgent(grid, agent)).sort((a, b) => (a.name < b.name ? -1 : 1)),

  controlAgent: ({ params: { name }, body, ...call }) =>
    order(
      call,
      body.action === 'pools' ? 'set pools' : `${body.action} agent`,
      'pools' in body ? `${name}: ${body.pools.join(', ')}` : name,
      (grid) => onAgentControl(grid, name, body),
    ),

  approveAgents: async (call) => ({
    names: await order(call, 'approve agents', (names: string[]) => names.join(', '), onApproveAll),
  }),

  async getPolicy({ scheduler: { store }, params: { version } }) {
    const policy = await (version === undefined ? findLatestPolicy(store.db) : findPolicy(store.db, version));
    if (!policy) throw new Refusal(404, `The policy has no version ${version}. "idlegrid policy history" lists them.`);
    return policy;
  },

  listPolicies: ({ scheduler: { store } }) => listPolicies(store.db),

  applyPolicy: ({ body, ...call }) =>
    order<PolicyVersion>(
      call,
      'apply policy',
      ({ version }) => `version ${version}`,
      (grid) => onPolicy(grid, body, call.caller.name),
    ),
} satisfies Partial<Handlers>;
