import { expect, test, vi } from 'vitest';
import { attempt } from './pc.ts';
import { windowsPc } from './windows.ts';

vi.mock('./pc.ts');

function installEndingWith(status) {
  vi.mocked(attempt).mockResolvedValue({ status });
  return windowsPc('agent.msi').install('LINK');
}

test('an install that leaves a file for the next restart has succeeded', async () => {
  await expect(installEndingWith(3010)).resolves.toBeUndefined();
});

test("msiexec's status picks the remedy", async () => {
  await expect(installEndingWith(1618)).rejects.toThrow(/1618\. Another install is under way/);
  await expect(installEndingWith(1603)).rejects.toThrow(/1603\. .*elevated.*idlegrid-install\.log/);
});
