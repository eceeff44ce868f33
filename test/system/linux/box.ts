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

/** What the package depends on, an X server with a way to type into it, and rpm. There is no Node. */
const packages = 'systemd-sysv,dbus,libpam-systemd,polkitd,acl,bubblewrap,libatomic1,procps,xvfb,xdotool,rpm';

/** Takes a minute, so it is kept between runs. */
export async function buildImage() {
  const image = join(tmpdir(), `idlegrid-image-${createHash('sha256').update(packages).digest('hex').slice(0, 8)}`);
  if (existsSync(image)) return image;
  const { stdout } = await execute('apt-get', ['indextargets', '--no-release-info', '--format', '$(REPO_URI)']);
  const mirror = stdout.split('\n').filter((uri) => uri.endsWith('/debian/'));
  const unfinished = `${image}.${process.pid}`;
  await execute('debootstrap', [
    '--variant=minbase',
    `--include=${packages}`,
    'bookworm',
    unfinished,
    ...mirror.slice(0, 1),
  ]);
  renameSync(unfinished, image);
  return image;
}

/** Boots a copy of the image. Each of `shared` maps a path in the box to one of ours, read-only. */
export async function bootBox(image: string, shared: Record<string, string>) {
  const root = mkdtempSync(join(tmpdir(), 'idlegrid-box-'));
  await execute('cp', ['-a', `${image}/.`, root]);
  writeFileSync(join(root, 'etc/hostname'), 'desk-pc');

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
    'sh',
    ['-c', `${enter} && exec setpriv --pdeathsig TERM systemd-nspawn "$@"`, 'sh', ...options],
    {
      stdio: ['ignore', 'ignore', 'pipe'],
    },
  );
  const complaint = text(nspawn.stderr);
  const exited = once(nspawn, 'exit');
  const findInit = () => childrenOf(nspawn.pid!).find((pid) => readTable(`/proc/${pid}/comm`) === 'systemd\n');

  /** Runs a shell script and returns what it prints. It rejects if any of its commands fails. */
  async function run(script: string, user = 'root') {
    const asUser = ['setpriv', `--reuid=${user}`, `--regid=${user}`, '--init-groups', '--reset-env'];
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
    rmSync(root, { recursive: true });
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
