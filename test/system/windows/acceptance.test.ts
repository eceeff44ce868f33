// "idlegrid accept" itself. Wine has no AppContainer, so there it must fail the PC, and still try all that it can.
import { join } from 'node:path';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { buildMsi } from '../../../installers/windows/msi.ts';
import { installForWindows } from './npm-package.ts';
import { isWine, Pc } from './pc.ts';

let pc;
beforeAll(async () => {
  pc = await Pc.boot();
  await pc.bePatientWithServices();
});
afterAll(() => pc?.shutDown());

test.runIf(isWine)('it reports each step, and removes the agent whatever fails', async () => {
  const msi = join(pc.dir, 'agent.msi');
  const [project] = await Promise.all([
    installForWindows(),
    buildMsi({ executable: inject('executable'), outFile: msi }),
  ]);
  const accepting = pc.start(pc.path(project.node), [pc.path(project.idlegrid), 'accept', pc.path(msi)]);
  // Wine has no Task Scheduler to start the helper.
  await expect.poll(accepting.output, { timeout: 400_000 }).toMatch(/install /);
  pc.start('C:\\Program Files\\Idlegrid\\idlegrid-helper.exe', ['helper']);
  expect(await accepting.ended, accepting.output()).toBe(1);
  const output = accepting.output();
  console.log(output);
  for (const step of ['install', 'join', 'module', 'uninstall'])
    expect(output).toMatch(new RegExp(`^ok +${step} `, 'm'));
  for (const step of ['command', 'escape']) expect(output).toMatch(new RegExp(`^FAIL +${step} +The full sandbox`, 'm'));
  // An emulator may be too slow to pass this step.
  expect(output).toMatch(/yield .*the runners were gone \d+ ms after a move of the mouse/);
});
