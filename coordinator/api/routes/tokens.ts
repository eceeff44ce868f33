import { newId, newSecret } from '@idlegrid/basics';
import { Refusal, release } from '@idlegrid/protocol';
import { findTokenById, insertToken, listTokens, retireToken } from '../../store/tokens.ts';
import { tokenOf } from '../access.ts';
import type { Handlers } from '../handlers.ts';
import { order } from '../orders.ts';

const agentLinkMs = 7 * 86_400_000;

export const tokenHandlers = {
  whoAmI: ({ caller }) => ({ name: caller.name, role: tokenOf(caller).role, release }),

  async createToken({ linkFor, body: { role, name = role, pools, many, expiresInMs }, ...call }) {
    if (role !== 'agent' && (many || pools.length > 0))
      throw new Refusal(400, '--pool and --many are for links with the role agent.');
    const [id, secret] = [newId(), newSecret()];
    const lifeMs = expiresInMs ?? (role === 'agent' ? agentLinkMs : undefined);
    await order(call, 'create token', `${name} (${id}), role ${role}${many ? ', for many PCs' : ''}`, ({ batch }) => {
      const { now } = batch;
      const token = {
        id,
        secret,
        role,
        name,
        pools,
        many,
        createdAt: now,
        expiresAt: lifeMs === undefined ? null : now + lifeMs,
      };
      batch.write((db) => insertToken(db, token));
    });
    return { id, link: linkFor(secret) };
  },

  listTokens: ({ writer: { store, surroundings } }) => listTokens(store.db, surroundings.clock.epochMs()),

  async revokeToken({ watchers, params: { id }, ...call }) {
    await order(call, 'revoke token', id, async (grid) => {
      if (!(await findTokenById(grid.batch.db, id, grid.batch.now)))
        throw new Refusal(404, `There is no token ${id}. "idlegrid token list" shows them.`);
      grid.batch.write((db) => retireToken(db, id, 'revoked'));
    });
    watchers.dismiss(id);
  },
} satisfies Partial<Handlers>;
