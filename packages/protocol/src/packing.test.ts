import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { limits } from './limits.ts';
import { pack, unpack } from './packing.ts';

describe.each(['zstd', 'brotli'])('%s', (codec) => {
  const text = '["né",1]\n'.repeat(1000);

  test('lines come back as they were', () => {
    for (const lines of ['', 'é\n', text, randomBytes(100_000), Buffer.alloc(limits.blockBytes)])
      expect(unpack(pack(lines, codec)).equals(Buffer.from(lines))).toBe(true);
  });

  test('what is cut short, too large or not of its stated length is refused', () => {
    const packed = pack(text, codec);
    const stating = (bytes) => Buffer.from(packed).fill(Buffer.of(0, 0, bytes >> 8, bytes), 1, 5);
    expect(unpack(stating(10_000)).toString()).toBe(text);
    const cut = [0, 3, 5, packed.length - 1].map((bytes) => packed.subarray(0, bytes));
    for (const bad of [
      ...cut,
      stating(0),
      stating(9999),
      stating(10_001),
      pack(Buffer.alloc(limits.blockBytes + 1), codec),
    ])
      expect(() => unpack(bad)).toThrow('damaged or too large');
  });
});
