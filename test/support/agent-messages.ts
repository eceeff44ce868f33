import { pack, type AgentMessage } from '@idlegrid/protocol';
import * as fc from 'fast-check';

const count = fc.oneof(fc.nat(6), fc.maxSafeNat());
const text = fc.string({ unit: 'binary', maxLength: 20 });
const error = fc.record({ name: text, message: text });
const line = fc.oneof(
  fc.json({ maxDepth: 2 }),
  fc.constantFrom('', '!', '1,2', 'null', '{}', '{"state":"1","jobs":[{"kind":"call","task":"same","args":["["]}]}'),
  fc.record({ name: text, message: text, final: fc.boolean() }).map((failure) => `!${JSON.stringify(failure)}`),
  count.map((delayMs) => `!${JSON.stringify({ name: '', message: '', restart: { delayMs, charged: false } })}`),
);
const lines = fc.array(line, { minLength: 1, maxLength: 4 });
const packed = (some: string[]) => pack(some.map((each) => `${each}\n`).join(''));

/** Messages that fit the schema, and mostly make no sense. */
export function agentMessages(leases: string[]) {
  const lease = fc.constantFrom(...leases);
  const message = (type: string, fields: Record<string, fc.Arbitrary<unknown>>) =>
    fc.record({ type: fc.constant(type), ...fields });
  const release = fc.oneof(
    fc.constant({ cause: 'returned' }),
    fc.record({ cause: fc.constant('yielded'), lostMs: count }),
    fc.record({ cause: fc.constant('crashed'), error, alone: fc.boolean() }),
    fc.record({ cause: fc.constant('unstartable'), error }),
  );
  const capacity = fc.record({
    slots: fc.nat(1024),
    memoryBytes: count,
    reason: text,
    sandbox: fc.constantFrom('full', 'basic', 'none'),
  });
  const piece = fc
    .tuple(lease, count, lines, fc.nat(1), fc.oneof(count, fc.constant(1e300)))
    .map(([id, first, some, miscount, workedMs]) => ({
      type: 'piece',
      lease: id,
      first,
      count: some.length + miscount,
      workedMs,
      data: packed(some),
    }));
  return fc.oneof(
    { arbitrary: piece, weight: 4 },
    message('capacity', { capacity }),
    message('started', { lease }),
    message('lingering', { lease }),
    message('release', { lease, release }),
    message('checkpoint', { lease, index: count, data: lines.map(packed) }),
    message('progress', { lease, done: count, total: fc.constantFrom(1e-300, 1, 1e300) }),
    message('log', { lease, text }),
  ) as fc.Arbitrary<AgentMessage>;
}
