// A throw-away Debian PC: systemd runs as its init in a container whose only network is its own loopback.
import { execFile, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { childrenOf, readTable } from '../../../agent/platform/linux/proc.ts';

const execute = promisify(execFile);

/** Takes minutes, so it is kept between runs. */
export async function buildImage(release: string, packages: string) {
  const name = `idlegrid-${release}-${createHash('sha256').update(packages).digest('hex').slice(0, 8)}`;
  const image = join(tmpdir(), name);
  if (existsSync(image)) return image;
  const { stdout } = await execute('apt-get', ['indextargets', '--no-release-info', '--format', '$(REPO_URI)']);
  const mirror = stdout.split('\n').filter((uri) => uri.endsWith('/debian/'));
  const unfinished = `${image}.${process.pid}`;
  await execute('debootstrap', ['--variant=minbase', release, unfinished, ...mirror.slice(0, 1)]);
  // debootstrap cannot choose between alternatives, as a desktop's packages need. No daemon may start meanwhile.
  const install = `printf '#!/bin/sh\\nexit 101' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
    printf 'force-unsafe-io\\npath-exclude /usr/share/locale/*\\npath-exclude /usr/share/help/*\\n' >/etc/dpkg/dpkg.cfg.d/quick
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends ${packages.replace(/\s+/g, ' ')}
    apt-get clean; rm /usr/sbin/policy-rc.d`;
  await execute('chroot', [unfinished, 'sh', '-ec', install], { maxBuffer: Infinity });
  renameSync(unfinished, image);
  return image;
}

/** Boots the image under a layer that takes all changes. Each of `shared` maps a path in the box to one of ours, read-only. */
export async function bootBox(image: string, shared: Record<string, string>) {
  const dir = mkdtempSync(join(tmpdir(), 'idlegrid-box-'));
  for (const name of ['root', 'changes/etc', 'work']) mkdirSync(join(dir, name), { recursive: true });
  writeFileSync(join(dir, 'changes/etc/hostname'), 'desk-pc');
  const root = join(dir, 'root');
  const mount = `mount -t overlay -o lowerdir=${image},upperdir=${dir}/changes,workdir=${dir}/work overlay ${root}`;

  // With no systemd outside to give it one, nspawn takes over the cgroup in which it starts.
  const hierarchies = existsSync('/sys/fs/cgroup/unified') ? ['unified', 'systemd'] : [''];
  const cgroups = hierarchies.map((hierarchy) => join('/sys/fs/cgroup', hierarchy, `idlegrid-box-${process.pid}`));
  for (const cgroup of cgroups) mkdirSync(cgroup);
  const enter = cgroups.map((cgroup) => `echo $$ >${cgroup}/cgroup.procs`).join(' && ');
  const options = [
    [
      '--quiet',
      '--boot',
      `--directory=${root}`,
      '--machine=desk-pc',
      '--register=no',
      '--keep-unit',
      '--console=passive',
    ],
    ['--private-network', '--resolv-conf=off', '--link-journal=no'],
    Object.entries(shared).map(([inside, outside]) => `--bind-ro=${outside}:${inside}`),
  ].flat();
  const nspawn = spawn(
    'unshare',
    [
      '--mount',
      'sh',
      '-c',
      `${mount} && ${enter} && exec setpriv --pdeathsig TERM systemd-nspawn "$@"`,
      'sh',
      ...options,
    ],
    {
      // Current releases of systemd boot only under cgroup v2.
      env: { ...process.env, SYSTEMD_NSPAWN_UNIFIED_HIERARCHY: '1' },
      stdio: ['ignore', 'ignore', 'pipe'],
    },
  );
  const complaint = text(nspawn.stderr);
  const exited = once(nspawn, 'exit');
  const findInit = () => childrenOf(nspawn.pid!).find((pid) => readTable(`/proc/${pid}/comm`) === 'systemd\n');

  /** Runs a shell script and returns what it prints. It rejects if any of its commands fails. */
  async function run(script: string, user = 'root') {
    const asUser = [
      'setpriv',
      `--reuid=${user}`,
      `--regid=${user === 'nobody' ? 'nogroup' : user}`,
      '--init-groups',
      '--reset-env',
    ];
    const running = execute('nsenter', [`--target=${findInit()}`, '--all', ...asUser, 'bash', '-ec', script], {
      env: { PATH: '/usr/sbin:/usr/bin:/sbin:/bin' },
      timeout: 100_000,
    });
    running.child.stdin!.end();
    const { stdout } = await running.catch((error) => {
      throw new Error(`${error.message}\n${error.stdout}`);
    });
    return stdout.trim();
  }

  async function powerOff() {
    const init = findInit();
    if (init) process.kill(init, 'SIGKILL');
    await exited;
    await execute('find', [...cgroups, '-depth', '-type', 'd', '-delete']);
    rmSync(dir, { recursive: true });
  }

  // A container may have some unit that cannot start, so "degraded" will do.
  const hasBooted = () => run('systemctl is-system-running | grep -E "running|degraded"').catch(() => '');
  for (let tries = 0; !(await hasBooted()); tries++) {
    if (tries === 300 || nspawn.exitCode !== null) {
      await powerOff();
      throw new Error(`The box did not boot. ${await complaint}`);
    }
    await delay(200);
  }
  return { run, powerOff };
}
