import { lineOffsets } from '@idlegrid/protocol';
import type { Block, Records } from './read/blocks.ts';

/** An input's first records. It is closed once they have been read. */
export function firstRecords(records: Records, limit: number): Records {
  async function* blocks(): AsyncGenerator<Block> {
    let left = limit;
    for await (const block of records.blocks) {
      if (block.count >= left)
        return yield { ...block, lines: block.lines.subarray(0, lineOffsets(block.lines, left).at(-1)), count: left };
      left -= block.count;
      yield block;
    }
  }
  return { ...records, blocks: blocks() };
}
