// What the coordinator asks of the fleet as a whole.
import assert from 'node:assert/strict';
import type { Scenario } from '../stage.ts';

const GB = 2 ** 30;

export const fleet: Scenario[] = [
  {
    name: 'a sleeping PC is woken only for a job that fits it',
    pcs: [{ memoryBytes: 4 * GB }, {}],
    terms: { wakeOnLan: true },
    async play(stage, _neighbour, sleeper) {
      const { counts } = stage.world;
      void sleeper.sleep(3_600_000, true);
      await stage.sleep(20_000);
      await stage.map(10, {}, { memoryBytes: 64 * GB });
      await stage.sleep(20_000);
      assert.equal(counts.get('wake packet'), undefined);
      await stage.map(10, {}, { memoryBytes: 8 * GB });
      await stage.until('the sleeper is woken', 5000, () => counts.has('wake packet'));
    },
  },
  ...[
    { rule: 'a small fleet reports every second', servers: 0, pieceMs: 1000 },
    { rule: 'a fleet of 3,000 cores reports every four seconds', servers: 3, pieceMs: 4000 },
  ].map(({ rule, servers, pieceMs }): Scenario => ({
    name: `${rule}, and hands a yield over at once`,
    pcs: [{}, {}, ...Array.from({ length: servers }, () => ({ cores: 1000 }))],
    async play(stage, working, ...others) {
      for (const other of others) await stage.orderAgent(other, 'pause');
      await stage.sleep(1000);
      const id = await stage.map(3000, { costMs: 100 });
      const stored = async () => (await stage.job(id)).results;
      const nextPiece = async () => {
        const before = await stored();
        await stage.until('a piece has come', 10_000, async () => (await stored()) > before);
        return stage.nowMs;
      };
      await stage.until('a long chunk has begun', 30_000, () => (stage.chunksOf(id).at(-1)?.count ?? 0) > 200);
      await stage.sleep(200);
      const [firstMs, secondMs] = [await nextPiece(), await nextPiece()];
      const gapMs = secondMs - firstMs;
      assert(Math.abs(gapMs - pieceMs) <= 200, `Two pieces came ${gapMs} ms apart.`);

      const before = await stored();
      await stage.sleep(0.7 * pieceMs);
      working.arrive();
      await stage.sleep(100);
      const kept = (await stored()) - before;
      assert(kept >= (0.7 * pieceMs) / 100 - 1, `The yield handed over ${kept} records.`);
    },
  })),
];
