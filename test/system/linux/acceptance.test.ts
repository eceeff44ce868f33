// "idlegrid accept" with the real .deb, on a throw-away PC.
import { expect, onTestFinished, test } from 'vitest';
import { buildDeb } from '../../../installers/linux/deb.ts';
import { startPc } from './pc.ts';

test('a sound PC passes every step, and one that has an agent is left alone', async () => {
  // These packages are those of the other suite, so that one image serves both.
  const box = await startPc({
    release: 'bookworm',
    packages: 'rpm polkitd',
    files: {},
    build: (order) => [buildDeb({ ...order, version: '1.0.0' })],
  });
  onTestFinished(() => box.stop());
  const [deb] = box.built;
  const accept = () =>
    box.run(`/opt/idlegrid/node_modules/.bin/node /opt/idlegrid/bin/idlegrid.js accept ${deb} 2>&1 || true`, 'root');

  const report = await accept();
  console.log(report);
  const passed = [...report.matchAll(/^ok +(\w+)/gm)].map(([, step]) => step);
  expect(passed).toEqual(['install', 'join', 'doctor', 'module', 'command', 'escape', 'yield', 'uninstall']);
  expect(report).toMatch(/This PC passed\.$/);

  await box.run(`dpkg --install ${deb}`, 'root');
  expect(await accept()).toContain('Use a spare PC');
  await box.run('test -x /usr/bin/idlegrid-agent', 'root');
});
