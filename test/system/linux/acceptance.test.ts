// "idlegrid accept" with the real .deb, on a throw-away PC.
import { execFileSync } from 'node:child_process';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { buildExecutable } from '../../../installers/executable.ts';
import { buildDeb } from '../../../installers/linux/deb.ts';
import { tempDir } from '../../support/temp-dir.ts';
import { bootBox, buildImage } from './box.ts';

test('a sound PC passes every step, and one that has an agent is left alone', async () => {
  const outDir = tempDir();
  const target = process.arch === 'x64' ? 'linux-x64' : 'linux-arm64';
  const executable = join(outDir, 'executable');
  const [image] = await Promise.all([buildImage(), buildExecutable(target, executable, { offline: true })]);
  const deb = `/mnt/${basename(await buildDeb({ executable, target, outDir, version: '1.0.0' }))}`;
  execFileSync('chmod', ['-R', 'a+rX', outDir]);
  const box = await bootBox(image, { '/mnt': outDir, '/opt/idlegrid': join(import.meta.dirname, '../../..') });
  onTestFinished(() => box.powerOff());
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
