// What the suites do with a box: build the packages for it, and run a grid of one PC in it.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { vi } from 'vitest';
import { buildExecutable } from '../../../installers/executable.ts';
import type { PackageOrder } from '../../../installers/linux/contents.ts';
import { bootBox, buildImage } from './box.ts';

/** What the package depends on besides polkit, and an X server with a way to type into it. There is no Node. */
const basics = 'systemd-sysv dbus libpam-systemd acl bubblewrap libatomic1 procps xvfb xdotool';

/** The box shares its CPU, memory and disk with whatever else runs on this machine. */
const policy = '[default]\nidle_after = "2s"\nmax_other_cpu = "100%"\nkeep_free_memory = "64MB"\n';

interface Plan {
  release: string;
  packages: string;
  /** They appear in /mnt, as do the packages that `build` makes. */
  files: Record<string, string>;
  build: (order: Omit<PackageOrder, 'version'>) => Promise<string>[];
}

export async function startPc({ release, packages, files, build }: Plan) {
  const outDir = mkdtempSync(join(tmpdir(), 'idlegrid-packages-'));
  const target = process.arch === 'x64' ? 'linux-x64' : 'linux-arm64';
  const executable = join(outDir, 'executable');
  const [image, built] = await Promise.all([
    buildImage(release, `${basics} ${packages}`),
    buildExecutable(target, executable, { offline: true }).then(() =>
      Promise.all(build({ executable, target, outDir })),
    ),
  ]);
  for (const [name, content] of Object.entries({ 'policy.toml': policy, ...files })) {
    writeFileSync(join(outDir, name), content);
  }
  execFileSync('chmod', ['-R', 'a+rX', outDir]);
  const box = await bootBox(image, {
    '/mnt': outDir,
    '/opt/usr': '/usr',
    '/opt/idlegrid': join(import.meta.dirname, '../../..'),
  });
  const run = (script: string, user?: string) => box.run(script, user);
  /** Runs a script until it succeeds. */
  const waitFor = (script: string, user?: string) =>
    vi.waitFor(() => run(script, user), { timeout: 120_000, interval: 200 });

  return {
    run,
    waitFor,
    built: built.map((path) => `/mnt/${basename(path)}`),
    agents: async () => JSON.parse(await run('idlegrid agents --json')),
    status: async () => JSON.parse(await run('idlegrid-agent status --json', 'nobody')),
    /** The processes of a job that runs `sleep 1234`. */
    sleepers: async () => (await run('pgrep -xf "sleep 1234" || true')).split('\n').filter(Boolean),
    async startCoordinator() {
      // Unlike the agent, it needs a newer C library than Debian 11's, so there it borrows ours.
      if (release === 'bullseye') {
        await run(`printf '[Service]\\nBindReadOnlyPaths=/opt/usr/lib:/usr/lib -/opt/usr/lib64:/usr/lib64' |
          install -D -m 644 /dev/stdin /etc/systemd/system/idlegrid-coordinator.service.d/libraries.conf`);
      }
      await run(`printf '#!/bin/sh\\nexec /opt/idlegrid/node_modules/.bin/node /opt/idlegrid/bin/idlegrid.js "$@"' >/usr/local/bin/idlegrid
        chmod +x /usr/local/bin/idlegrid
        cp /opt/idlegrid/installers/linux/idlegrid-coordinator.service /etc/systemd/system
        systemctl enable --now idlegrid-coordinator`);
      await waitFor('idlegrid login "$(cat /var/lib/idlegrid/admin.link)"');
      await run('idlegrid policy apply /mnt/policy.toml');
    },
    async stop() {
      await box.powerOff();
      rmSync(outDir, { recursive: true });
    },
  };
}
