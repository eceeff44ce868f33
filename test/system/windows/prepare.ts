// Once for all the files: Wine, the bundles in dist/, and the packaged executable.
import { exec } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { agentFile } from '../../../agent/platform/windows/service/files.ts';
import { buildExecutable } from '../../../installers/executable.ts';
import { fetchAddon } from '../../../installers/windows/addon.ts';
import { isWine } from './pc.ts';
import { unpackWine } from './wine-tree.ts';

export default async function prepare(project) {
  const dir = await mkdtemp(join(tmpdir(), 'idlegrid-windows-'));
  const executable = join(dir, agentFile);
  const remove = () => rm(dir, { recursive: true, force: true });
  await Promise.all([
    isWine && unpackWine(),
    promisify(exec)('npm run build'),
    buildExecutable('win-x64', executable, { offline: true }),
    fetchAddon(dir),
  ]).catch((error) => remove().then(() => Promise.reject(error)));
  project.provide('executable', executable);
  project.provide('sharedDir', dir);
  return remove;
}
