import { parsePolicy, rulesFor, withWindows } from '@idlegrid/policy';
import { Refusal } from '@idlegrid/protocol';
import { idleByHour, poolsOf, previewPolicy } from '../../views/index.ts';
import type { Handlers } from '../handlers.ts';

const mostAtOnce = 4;
let underWay = 0;

export const forecastHandlers = {
  describePolicy: ({ writer: { grid }, body }) =>
    amongFew(() => {
      const policy = parsePolicy(body.text);
      return Array.fromAsync(poolsOf(grid, policy), (pool) => {
        const rules = rulesFor(policy, [pool.name]);
        const { windows, timezone = null } = rules;
        return {
          pool: pool.name || null,
          agents: pool.agents,
          timezone,
          windows,
          inherited: pool.name !== '' && windows === policy.default.windows,
          idle: idleByHour(pool, rules, grid.batch.now),
        };
      });
    }),

  editWindows: ({ body: { text, pool, windows } }) => ({
    text: withWindows(text, pool ?? undefined, windows ?? undefined),
  }),

  previewPolicy: ({ writer: { grid }, body }) => amongFew(() => previewPolicy(grid, parsePolicy(body.text))),
} satisfies Partial<Handlers>;

/** These take turns with the writer, so only a few may be under way. */
async function amongFew<T>(work: () => Promise<T>): Promise<T> {
  if (underWay >= mostAtOnce)
    throw new Refusal(429, 'The coordinator is busy with other previews. Try again in a moment.');
  underWay++;
  try {
    return await work();
  } finally {
    underWay--;
  }
}
