import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { GridError } from '@idlegrid/basics';
import { attempt, run, type Pc } from './pc.ts';

const name = 'idlegrid-agent';
const agent = `/usr/bin/${name}`;

export function linuxPc(packageFile: string): Pc {
  if (!/\.(deb|rpm)$/.test(packageFile)) throw new GridError("On Linux, give the agent's .deb or .rpm.");
  if (process.getuid?.() !== 0) throw new GridError('Installing a package takes root. Run this with sudo.');
  const [tool, removal] = packageFile.endsWith('.deb') ? ['apt-get', 'purge'] : ['dnf', 'remove'];
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  return {
    agent,
    sharedDir: '/var/tmp',
    copyCommand: ['cp', '{in}', '{out}'],
    traces: async () => [agent, `/var/lib/${name}`, `/etc/${name}`].filter((path) => existsSync(path)),
    async install(link) {
      await run([tool, 'install', '-y', packageFile], { env });
      await run([agent, 'enrol'], { input: link });
    },
    async uninstall() {
      await run([tool, removal, '-y', name], { env });
    },
    async countRunners() {
      const ids = (await readdir('/proc')).filter((entry) => /^\d+$/.test(entry));
      const lines = await Promise.all(ids.map((id) => readFile(`/proc/${id}/cmdline`, 'utf8').catch(() => '')));
      return lines.filter((line) => line.includes('\0--node-options=') && line.endsWith('\0runner\0')).length;
    },
    // No one way of making input reaches X, Wayland and a terminal.
    disturb: () => run([agent, 'pause']).then(() => 'a pause'),
    readLog: async () => (await attempt(['journalctl', '--unit', name, '--output', 'cat', '--lines', '30'])).stdout,
  };
}
