import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { newId, sha256 } from '@idlegrid/basics';
import { filePartBytes, pack } from '@idlegrid/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../../test/support/temp-dir.ts';
import { Inputs } from './inputs.ts';

test("a chunk's files arrive whole, though it is held after every block and loses what was fetched ahead", async () => {
  const files = [1_500_000, 0, 10, filePartBytes + 5, 2 ** 20, 700_000].map((bytes) => randomBytes(bytes));
  const inputs = await Inputs.open(join(tempDir(), 'inputs'), async (_route, { body: { parts } }) =>
    Buffer.concat(parts.map(({ number, offset, bytes }) => files[number].subarray(offset, offset + bytes))),
  );
  onTestFinished(() => inputs.close());
  const lines = files.map(
    (file, at) => `${JSON.stringify([at, { path: `${at}`, hash: sha256(file), bytes: file.length }])}\n`,
  );
  const lease = { lease: newId(), job: newId(), first: 0, count: files.length, data: pack(lines.join('')) };
  const whole = Buffer.concat(files);
  for (let offset = 0; offset < whole.length;) {
    const block = await inputs.read(lease);
    expect(block.equals(whole.subarray(offset, (offset += block.length))), `before ${offset}`).toBe(true);
    inputs.fetchAhead([], 0);
  }
});
