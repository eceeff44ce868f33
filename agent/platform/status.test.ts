// What is taken for a program that cannot start, where the shell is cmd.exe. A real sh plays its part.
import { expect, onTestFinished, test } from 'vitest';
import { startSlots } from '../../test/support/slots-rig.ts';

test.each([
  ['echo "python is not recognized" >&2; exit 1', 'unstartable'],
  ['read n; echo "bad record $n" >&2; exit 1', 'crashed'],
  ['grep nothing', 'crashed'],
])('on Windows, %s counts as %s', async (command, cause) => {
  const { program, run } = await startSlots();
  const real = process.platform;
  Object.defineProperty(process, 'platform', { value: 'win32' });
  onTestFinished(() => void Object.defineProperty(process, 'platform', { value: real }));
  expect((await run(program(command), [1, 2])).release).toMatchObject({ cause });
});
