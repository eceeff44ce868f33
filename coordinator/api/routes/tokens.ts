import { Refusal, release, type Role } from '@idlegrid/protocol';
import { insertToken, listTokens, retireToken } from '../../store/tokens.ts';
import type { Handlers } from '../handlers.ts';

const agentLinkMs = 7 * 86_400_000;

export const tokenHandlers = {
  whoAmI: ({ caller }) => ({ name: caller.name, role: caller.role as Role, release }),

  async createToken({
    scheduler: { store, surroundings },
    linkFor,
    body: { role, name = role, pools, many, expiresInMs },
  }) {
    if (role !== 'agent' && (many || pools.length > 0))
      throw new Refusal(400, '--pool and --many are for links with the role agent.');
    const createdAt = surroundings.clock.epochMs();
    const lifeMs = expiresInMs ?? (role === 'agent' ? agentLinkMs : undefined);
    const expiresAt = lifeMs === undefined ? null : createdAt + lifeMs;
    const { id, secret } = await store.write((db) =>
      insertToken(db, { role, name, pools, many, createdAt, expiresAt }),
    );
    return { id, link: linkFor(secret) };
  },

  listTokens: ({ scheduler: { store, surroundings } }) => listTokens(store.db, surroundings.clock.epochMs()),

  async revokeToken({ scheduler: { store }, watchers, params: { id } }) {
    if (!(await store.write((db) => retireToken(db, id, 'revoked')))) {
      throw new Refusal(404, `There is no token ${id}. "idlegrid token list" shows them.`);
    }
    watchers.dismiss(id);
  },
} satisfies Partial<Handlers>;
