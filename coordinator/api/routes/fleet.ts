import { Refusal } from '@idlegrid/protocol';
import { onAgentControl, onApproveAll } from '../../scheduler/controls.ts';
import { onEnrol, onPolicy } from '../../scheduler/enrolment.ts';
import { summariseAgent } from '../../scheduler/summaries.ts';
import { findLatestPolicy, findPolicy, listPolicies } from '../../store/policies.ts';
import { findTokenById } from '../../store/tokens.ts';
import type { Handlers } from '../handlers.ts';

export const fleetHandlers = {
  enrol: ({ scheduler, caller, body }) =>
    scheduler.applyAfterCommit(async (grid) => {
      // Read again, because another PC may have used the link since this request came in.
      const token = 'token' in caller ? await findTokenById(grid.db, caller.token.id, grid.now) : undefined;
      return { name: onEnrol(grid, token!, body) };
    }),

  listAgents: ({ scheduler: { grid } }) =>
    [...grid.agents.values()].map((agent) => summariseAgent(grid, agent)).sort((a, b) => (a.name < b.name ? -1 : 1)),

  controlAgent: ({ scheduler, params, body }) => scheduler.apply((grid) => onAgentControl(grid, params.name, body)),

  approveAgents: async ({ scheduler }) => ({ names: await scheduler.apply(onApproveAll) }),

  async getPolicy({ scheduler: { store }, params: { version } }) {
    const policy = await (version === undefined ? findLatestPolicy(store.db) : findPolicy(store.db, version));
    if (!policy) throw new Refusal(404, `The policy has no version ${version}. "idlegrid policy history" lists them.`);
    return policy;
  },

  listPolicies: ({ scheduler: { store } }) => listPolicies(store.db),

  applyPolicy: ({ scheduler, caller, body }) => scheduler.apply((grid) => onPolicy(grid, body, caller.name)),
} satisfies Partial<Handlers>;
