import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { agentMessages } from '../../../test/support/agent-messages.ts';
import { seeded } from '../../../test/support/seeded.ts';
import { GridError } from '@idlegrid/basics/errors';
import { decodeFrame, encodeFrames } from './frames.ts';
import { limits } from './limits.ts';
import { AgentMessage } from './messages.ts';

const messages = fc.array(agentMessages(['0123456789abcdef']), { maxLength: 8 });

/** Whatever arrives is either read or refused. No other error may escape. */
function readOrRefuse(frame: Buffer) {
  try {
    return decodeFrame(frame, AgentMessage).every((message) => AgentMessage.safeParse(message).success);
  } catch (error) {
    return error instanceof GridError;
  }
}

function frameOf(json: string) {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(Buffer.byteLength(json));
  return Buffer.concat([length, Buffer.from(json)]);
}

test('messages come through frames unchanged', async () => {
  const property = fc.property(messages, (sent) => {
    expect(encodeFrames(sent).flatMap((frame) => decodeFrame(frame, AgentMessage))).toEqual(sent);
  });
  await fc.assert(property, seeded(1, 200));
});

test('many or large messages are split over frames within the limits', () => {
  const piece = { type: 'piece', lease: '0123456789abcdef', first: 0, count: 1, workedMs: 0 } as const;
  const sent = [...Array.from({ length: 50_000 }, () => 0), limits.blockBytes, limits.blockBytes].map((bytes) => ({
    ...piece,
    data: Buffer.alloc(bytes),
  }));
  const frames = encodeFrames(sent);
  expect(Math.max(...frames.map(({ length }) => length))).toBeLessThanOrEqual(limits.frameBytes);
  expect(frames.flatMap((frame) => decodeFrame(frame, AgentMessage))).toHaveLength(sent.length);
});

test('a damaged or cut frame is read or refused', async () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 });
  const property = fc.property(messages, damage, fc.nat(20), (sent, changes, cut) => {
    const frame = encodeFrames(sent)[0]!;
    for (const [place, byte] of changes) frame[place % frame.length] = byte;
    return readOrRefuse(frame.subarray(0, cut < 10 ? frame.length - cut : undefined));
  });
  await fc.assert(property, seeded(2, 1000));
});

test('any JSON in place of any field is read or refused', async () => {
  const property = fc.property(
    agentMessages(['0123456789abcdef']),
    fc.nat(),
    fc.jsonValue(),
    (message, place, value) => {
      const keys = Object.keys(message);
      return readOrRefuse(frameOf(JSON.stringify([{ ...message, data: 0, [keys[place % keys.length]!]: value }])));
    },
  );
  await fc.assert(property, seeded(3, 1000));
});

test('a length that is an object without a value, and JSON that would swell, are refused', () => {
  for (const json of [
    '[{"type":"piece","data":{"valueOf":0,"toString":0}}]',
    `[${'{},'.repeat(1_000_000)}{}]`,
    '['.repeat(1_000_000),
  ]) {
    expect(() => decodeFrame(frameOf(json), AgentMessage)).toThrow(/malformed/);
  }
});

test.each([
  ['a data length', '[{"data":{"valueOf":0,"toString":0}}]'],
  ['too many values', `[${'{},'.repeat(limits.frameValues)}{}]`],
])('a frame is refused for %s', (cause, json) => {
  const frame = Buffer.from(`0000${json}`);
  frame.writeUInt32BE(json.length);
  expect(() => decodeFrame(frame, AgentMessage)).toThrow(cause);
});
