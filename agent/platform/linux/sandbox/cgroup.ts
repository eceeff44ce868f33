// The cgroup that systemd delegates to the service's keeper, as in the kernel's admin-guide/cgroup-v2.
import { existsSync, mkdirSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Confinement } from '../../platform.ts';
import { cgroupOf, numberIn, readTable } from '../proc.ts';
import { maxThreads } from './level.ts';

/** How much of the PC's memory may cache the files of a tree that uses all its own. */
const cacheBytes = 128 * 2 ** 20;
const cpuPeriodUs = 100_000;
/** The lines of memory.stat that the kernel cannot drop. */
const heldKinds = ['anon', 'shmem', 'slab_unreclaimable', 'pagetables', 'sock'];

export interface Delegation {
  /** The top-level slice above it. */
  sliceDir: string;
  limitsMemory: boolean;
  /** Holds all trees together to a share of the time. There is none where the kernel's CPU controller is not ours. */
  limitCores: ((cores: number) => void) | undefined;
  addTree(name: string, confinement: Confinement): TreeCgroup;
}

export interface TreeCgroup {
  procsFile: string;
  limitsMemory: boolean;
  kill(): void;
  /** False before Linux 5.2, which has no freezer. */
  setFrozen(isFrozen: boolean): boolean;
  ranOutOfMemory(): boolean;
  /** False while a process is left in it. */
  remove(): boolean;
}

export function takeDelegation(keeperPid: number): Delegation | undefined {
  // The second is where systemd mounts v2 while the controllers are bound to v1.
  const mount = ['/sys/fs/cgroup', '/sys/fs/cgroup/unified'].find((path) => existsSync(`${path}/cgroup.controllers`));
  const path = cgroupOf(keeperPid);
  if (!mount || !path) return undefined;
  const dir = join(mount, path);

  // A cgroup hands controllers down only while it holds no process itself.
  mkdirSync(join(dir, 'keeper'));
  writeFileSync(join(dir, 'keeper/cgroup.procs'), String(keeperPid));
  // The limits of the delegated cgroup itself are systemd's, so the one for all trees is set a level below.
  const workDir = join(dir, 'work');
  mkdirSync(workDir);
  const handDown = (controller: string): boolean =>
    [dir, workDir].every((each) => setControl(each, 'cgroup.subtree_control', `+${controller}`));
  const limitsMemory = handDown('memory');
  handDown('pids');
  const limitsCores = setControl(dir, 'cgroup.subtree_control', '+cpu') && existsSync(join(workDir, 'cpu.max'));
  const limitCores = (cores: number): void =>
    void setControl(workDir, 'cpu.max', `${cores * cpuPeriodUs} ${cpuPeriodUs}`);
  return {
    sliceDir: join(mount, path.split('/')[1] ?? ''),
    limitsMemory,
    limitCores: limitsCores ? limitCores : undefined,
    addTree: (name, confinement) => ({ limitsMemory, ...addTree(join(workDir, name), confinement) }),
  };
}

function addTree(dir: string, { memoryBytes, diskBytes }: Confinement): Omit<TreeCgroup, 'limitsMemory'> {
  mkdirSync(dir);
  // Both limits count cached files. memory.max kills where the disk is too slow to take them, and memory.high waits.
  if (diskBytes === undefined) setControl(dir, 'memory.max', Math.floor(memoryBytes));
  else setControl(dir, 'memory.high', Math.floor(memoryBytes) + cacheBytes);
  // Or a tree at its limit would go on into swap, and keep the user's disk busy.
  setControl(dir, 'memory.swap.max', 0);
  setControl(dir, 'memory.oom.group', 1);
  setControl(dir, 'pids.max', maxThreads);
  return {
    procsFile: join(dir, 'cgroup.procs'),
    kill: () => void setControl(dir, 'cgroup.kill', 1),
    setFrozen: (isFrozen) => setControl(dir, 'cgroup.freeze', Number(isFrozen)),
    ranOutOfMemory() {
      const stat = readTable(join(dir, 'memory.stat'));
      const heldBytes = heldKinds.reduce((sum, kind) => sum + numberIn(stat, kind), 0);
      return heldBytes > memoryBytes || numberIn(readTable(join(dir, 'memory.events')), 'oom') > 0;
    },
    remove() {
      try {
        rmdirSync(dir);
      } catch {
        return !existsSync(dir);
      }
      return true;
    },
  };
}

/** False where this kernel lacks the control, or it is not ours. */
export function setControl(dir: string, name: string, value: string | number): boolean {
  try {
    writeFileSync(join(dir, name), String(value));
    return true;
  } catch {
    return false;
  }
}
