// Outputs that are still on their way when a PC must yield.
import assert from 'node:assert/strict';
import type { Scenario } from '../stage.ts';

/** A second of work, and ten of upload. */
const film = { kind: 'command', costMs: 1000, outputBytes: 100_000_000 } as const;

export const outputs: Scenario[] = [
  {
    name: 'a record whose output waits on a PC in use is done by another',
    pcs: [{}, {}],
    async play(stage, first, second) {
      const id = await stage.map(1, film);
      await stage.sleep(5000);
      const [inUse, other] = stage.pcsOf(id)[0] === first.name ? [first, second] : [second, first];
      inUse.arrive();
      await stage.until('the other PC has begun', 1000, () => stage.pcsOf(id).includes(other.name));
      await stage.ends(id, 12_000, { results: 1 });
    },
  },
  {
    name: 'an upload stops at a yield, and goes on afterwards from where it was',
    pcs: [{}],
    async play(stage, pc) {
      const id = await stage.map(1, film);
      await stage.sleep(9000);
      pc.arrive();
      await stage.sleep(60_000);
      assert.equal((await stage.job(id)).done, 0);
      pc.leave();
      await stage.ends(id, 5000, { results: 1 });
    },
  },
];
