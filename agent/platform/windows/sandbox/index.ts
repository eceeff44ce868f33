// Starts each process tree in a job object and a scratch folder, and at the full level in an AppContainer.
import { createHash } from 'node:crypto';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { GridError, messageOf } from '@idlegrid/basics';
import type { Confined, Confinement, Platform, Sandbox } from '../../platform.ts';
import { agentSid } from '../folders.ts';
import { checkPolicyKey } from '../service/link.ts';
import { isServiceDir } from '../service/names.ts';
import { IDLE_PRIORITY_CLASS, NORMAL_PRIORITY_CLASS } from '../win32/constants.ts';
import { ownUserSid } from '../win32/security.ts';
import { checkSandbox } from './checks.ts';
import { createContainer, deleteContainer, shareWithContainers } from './container.ts';
import { Job } from './job.ts';
import { createProcess } from './process.ts';
import { programFor } from './program.ts';
import { remedy } from './remedy.ts';
import { makeFolders, watchQuotas } from './scratch.ts';
import { followTree } from './tree.ts';

export const openSandbox: Platform['openSandbox'] = async (dataDir, runtime, log, options) => {
  const treesDir = resolve(dataDir, 'trees');
  const agentId = createHash('sha256').update(treesDir.toLowerCase()).digest('hex').slice(0, 12);
  const containerName = (slot: number | string): string => `idlegrid.${agentId}.${slot}`;
  const priorityClass = options?.dedicated ? NORMAL_PRIORITY_CLASS : IDLE_PRIORITY_CLASS;
  /** A slot is taken from a tree's start until all that it left is gone. */
  const slots = new Map<number, Promise<void>>();
  const running = new Map<Job, Confined>();
  let isRuntimeShared = false;
  let isClosed = false;
  let endedCpuMs = 0;

  const removeFolder = (slot: number | string): Promise<void> =>
    rm(join(treesDir, String(slot)), { recursive: true, force: true, maxRetries: 5 });

  // A slot's folder is made before its container and goes after it, so it marks those that a crash left.
  await mkdir(treesDir, { recursive: true });
  for (const slot of await readdir(treesDir)) {
    await deleteContainer(containerName(slot)).catch(() => {});
    await removeFolder(slot).catch(() => slots.set(Number(slot), Promise.resolve()));
  }

  async function startTree(confinement: Confinement, slot: number, leftovers: AsyncDisposableStack): Promise<Confined> {
    const home = join(treesDir, String(slot));
    leftovers.defer(() => removeFolder(slot));
    await mkdir(home);
    const isFull = confinement.level === 'full';
    const container = isFull ? await createContainer(containerName(slot), leftovers) : undefined;
    if (container && !isRuntimeShared) [runtime.executable, ...runtime.files].forEach(shareWithContainers);
    isRuntimeShared ||= isFull;
    const folders = await makeFolders(home, confinement, {
      agent: agentSid(dataDir),
      task: container?.sid ?? ownUserSid(),
    });
    const passedQuota = await watchQuotas(confinement, folders, container?.folder);

    const { consoleFlag, ...program } = programFor(confinement, runtime, folders);
    const job = leftovers.use(new Job(confinement.memoryBytes, priorityClass));
    const { network } = confinement;
    const child = await createProcess({
      ...program,
      folder: folders.start,
      flags: consoleFlag | priorityClass,
      job: job.handle,
      container,
      network,
    });
    const tree = followTree(child, job, passedQuota);
    running.set(job, tree);
    leftovers.defer(() => {
      running.delete(job);
      endedCpuMs += job.accounts().cpuMs;
    });
    if (isClosed) tree.kill();
    return tree;
  }

  const sandbox: Sandbox = {
    async start(confinement) {
      if (isClosed) throw new GridError('The agent is stopping.');
      let slot = 0;
      while (slots.has(slot)) slot++;
      const leftovers = new AsyncDisposableStack();
      const starting = startTree(confinement, slot, leftovers);
      const life = starting
        .then((tree) => tree.ended)
        .catch(() => {})
        .then(() => leftovers.disposeAsync())
        .then(
          () => void slots.delete(slot),
          // The slot stays taken, so that no other job finds what is in it.
          (error: unknown) => log(`Cannot clear ${join(treesDir, String(slot))}: ${messageOf(error)}`),
        );
      slots.set(slot, life);
      return starting;
    },
    usage: () => ({
      memoryBytes: running.keys().reduce((sum, job) => sum + job.memoryBytes(), 0),
      cpuMs: running.keys().reduce((sum, job) => sum + job.accounts().cpuMs, endedCpuMs),
    }),
    remedy,
    check: async () => [...(await checkSandbox(sandbox)), ...(isServiceDir(dataDir) ? checkPolicyKey() : [])],
    async close() {
      isClosed = true;
      for (const tree of running.values()) tree.kill();
      await Promise.all(slots.values());
    },
  };
  return sandbox;
};
