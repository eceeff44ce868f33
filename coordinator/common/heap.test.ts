import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../test/support/seeded.ts';
import { Heap } from './heap.ts';

const change = fc.tuple(fc.constantFrom('add', 'add', 'remove', 'reorder'), fc.nat(), fc.nat(20));

test('a Heap keeps its items in order, through any additions, removals and changes', async () => {
  const property = fc.property(fc.array(change, { size: 'medium' }), (changes) => {
    const items = [];
    const heap = new Heap<{ value: number; heapPlace: number }>((a, b) => a.value - b.value);
    for (const [action, which, value] of changes) {
      const place = which % items.length;
      if (action === 'add' || items.length === 0) heap.add((items[items.length] = { value, heapPlace: -1 }));
      else if (action === 'remove') heap.remove(items.splice(place, 1)[0]);
      else heap.reorder(Object.assign(items[place], { value }));
      expect(heap.at(0)?.value ?? Infinity).toBe(Math.min(...items.map((item) => item.value)));
    }
    const inOrder = [...heap.inOrder()];
    expect(inOrder.map(({ value }) => value)).toEqual(items.map(({ value }) => value).sort((a, b) => a - b));
    expect(new Set([...inOrder, ...items]).size).toBe(heap.size);
  });
  await fc.assert(property, seeded(1, 200));
});
