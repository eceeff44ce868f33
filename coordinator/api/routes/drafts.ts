import { setImmediate } from 'node:timers/promises';
import { GridError } from '@idlegrid/basics';
import { ErrorAtLine, mergePolicies, parsePolicy, withWindows } from '@idlegrid/policy';
import { unfollowedPools } from '../../views/index.ts';
import type { Handlers } from '../handlers.ts';
import { versionOfPolicy } from './fleet.ts';

export const draftHandlers = {
  checkPolicy({ writer: { grid }, body }) {
    try {
      return { mistake: null, warnings: unfollowedPools(grid, parsePolicy(body.text)) };
    } catch (error) {
      if (!(error instanceof GridError)) throw error;
      return {
        mistake: { line: error instanceof ErrorAtLine ? error.line : null, message: error.message },
        warnings: [],
      };
    }
  },

  async editWindows({ body: { text, pool, windows, only } }) {
    const edited = withWindows(text, pool ?? undefined, windows ?? undefined, only);
    // A large policy is slow to read, so the writer has a turn before it is read again.
    await setImmediate();
    parsePolicy(edited);
    return { text: edited };
  },

  async mergePolicies({ writer: { store }, body }) {
    const [base, theirs] = [await versionOfPolicy(store.db, body.base), await versionOfPolicy(store.db, body.onto)];
    return mergePolicies({ base: base.text, mine: body.text, theirs: theirs.text });
  },
} satisfies Partial<Handlers>;
