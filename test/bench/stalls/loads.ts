// What could stall the coordinator, each at the size where it would show. `size` makes it smaller.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { sha256 } from '@idlegrid/basics';
import type Sqlite from 'better-sqlite3';
import { idlegridBin } from '../../support/processes.ts';
import type { Stage } from '../speed/stage.ts';
import {
  addMap,
  addTask,
  allRejected,
  idOf,
  insert,
  jobRow,
  largeRecords,
  megabyte,
  tableWithBadRows,
  times,
} from './rows.ts';
import { whatIfLoad } from './what-if.ts';

const submitter = fileURLToPath(new URL('submit.js', import.meta.url));
const pretender = fileURLToPath(new URL('../../support/pretend-fleet.ts', import.meta.url));

interface Scene {
  stage: Stage;
  /** Waits until a query of the coordinator's database gives 0. */
  untilNone: (query: string) => Promise<void>;
}

interface Load {
  fill?(database: Sqlite.Database): void;
  /** What must be running first. It is not measured. */
  prepare?(scene: Scene): Promise<void>;
  /** Each is measured by itself, in turn. */
  acts: Record<string, (scene: Scene) => Promise<unknown>>;
}

const idlegrid =
  (...args: string[]) =>
  async ({ stage }: Scene) => {
    const { status, stderr } = await stage.start([process.execPath, idlegridBin, ...args]).ended;
    if (status !== 0 && status !== 3) throw new Error(`idlegrid ${args.join(' ')} ended with ${status}:\n${stderr}`);
  };

async function deleteJob(scene: Scene) {
  await idlegrid('delete', idOf(1))(scene);
  await scene.untilNone('select count(*) from deletions where purged = 0');
  await scene.untilNone('pragma freelist_count');
}

/** The jobs of a large order follow it over many batches, the newest last. */
function untilLastJob({ untilNone }: Scene, condition: string) {
  return untilNone(`select count(*) from jobs where seq = (select max(seq) from jobs) and not (${condition})`);
}

async function submit(scene: Scene, shape: 'calls' | 'group' | 'chain' | 'iterator', jobs: number) {
  const id = await scene.stage.node(submitter, shape, String(jobs));
  await untilLastJob(scene, `state = 'active'`);
  return id.trim();
}

export const loads: Record<string, (size: (full: number) => number) => Load> = {
  delete: (size) => ({
    fill: (database) => addMap(database, largeRecords(size(1500), megabyte)),
    acts: { [`deleting a map of ${2 * size(1500)} MB`]: deleteJob },
  }),

  rejections: (size) => ({
    fill: (database) => addMap(database, tableWithBadRows(size(900))),
    acts: {
      [`"job" on a table of ${size(900)} MB with a bad row in each`]: idlegrid('job', idOf(1)),
      '"results" on it': idlegrid('results', idOf(1), '--output', 'out.jsonl'),
      '"retry" on it': idlegrid('retry', idOf(1)),
    },
  }),

  pieces: (size) => ({
    fill(database) {
      const total = size(2_000_000);
      addMap(database, largeRecords(1, 4), { total, results: total });
      const piece = { job: 1, count: 1, skipped: 0, rejected: 0, agent: 'gone', data: Buffer.from('\0null\n') };
      insert(
        database,
        'pieces',
        times(total - 1, (number) => ({ ...piece, first: number + 1 })),
      );
    },
    acts: {
      [`the rejections and contributions of a map of ${size(2_000_000)} pieces`]: async ({ stage: { api } }) => {
        await api.call('getRejections', { id: idOf(1), from: 0 });
        await api.call('listContributions', { id: idOf(1) });
      },
      'deleting it': deleteJob,
    },
  }),

  archive: (size) => ({
    fill(database) {
      addMap(database, largeRecords(size(100), 15 * megabyte), { options: '{"retain":"archive"}' });
      database.prepare('update jobs set "expiresAt" = ?').run(Date.now() + 10_000);
    },
    acts: {
      [`archiving ${size(100)} results of 15 MB`]: async (scene) => {
        await scene.untilNone('select count(*) from jobs where "expiresAt" is not null');
        await scene.untilNone('pragma freelist_count');
      },
      '"results" on them': idlegrid('results', idOf(1), '--output', 'out.jsonl'),
      'a backup of them': async ({ stage }) => once((await stage.api.stream('takeBackup', {})).resume(), 'end'),
    },
  }),

  tidying: (size) => ({
    fill(database) {
      // A name that is not ASCII is the most work for a search.
      insert(
        database,
        'jobs',
        times(size(1_000_000), (number) => jobRow(number + 1, { name: `Büro ${number}`, rowBytes: 256 })),
      );
    },
    acts: {
      [`a search that finds nothing in ${size(1_000_000)} jobs`]: idlegrid('jobs', '--search', 'absent'),
      'a filter that finds nothing': idlegrid('jobs', '--state', 'failed'),
      '"disk" on them': idlegrid('disk'),
      async 'deleting them all'(scene) {
        await idlegrid('delete', '--older-than', '30d')(scene);
        await scene.untilNone('select count(*) from deletions where purged = 0');
        await scene.untilNone('pragma freelist_count');
      },
    },
  }),

  reports: (size) => ({
    fill(database) {
      const [calls, rejections, now] = [size(100_000), size(500_000), Date.now()];
      addMap(database, allRejected(rejections / 5000, 5000), { endedAt: now });
      const call = (seq: number, fields: object) => jobRow(seq, { calls: 1, callsDone: 1, ...fields });
      insert(
        database,
        'jobs',
        times(9 * calls, (number) => call(number + 2, {})),
      );
      insert(
        database,
        'jobs',
        times(calls, (number) => call(9 * calls + number + 2, { endedAt: now - number })),
      );
      const root = 2_000_000;
      const failed = { state: 'failed', results: 0, callsDone: 0 };
      const group = { ...failed, kind: 'group', jobCount: calls + 1, total: calls, calls, endedAt: now };
      insert(database, 'jobs', [call(root, group)]);
      insert(
        database,
        'jobs',
        times(calls, (number) => call(root + number + 1, { root, parent: root, ...(number === calls - 1 && failed) })),
      );
    },
    acts: {
      [`the overview of ${size(100_000)} jobs of the day, among ten times as many`]: ({ stage }) =>
        stage.api.call('getOverview', {}),
      [`the failed part of a group of ${size(100_000)}`]: ({ stage }) =>
        stage.api.call('getJob', { id: idOf(2_000_000) }),
      'its contributions': ({ stage }) => stage.api.call('listContributions', { id: idOf(2_000_000) }),
      [`the reasons of ${size(500_000)} rejections`]: ({ stage }) => stage.api.call('groupRejections', { id: idOf(1) }),
    },
  }),

  sweep: (size) => ({
    fill(database) {
      insert(
        database,
        'jobs',
        times(size(2_000_000), (number) => jobRow(number + 1)),
      );
      addTask(database, 'unused');
      const [hash, data] = [sha256('unused'), randomBytes(megabyte)];
      insert(database, 'blobs', [{ hash, bytes: size(1000) * megabyte, usedAt: 1 }]);
      insert(
        database,
        'blobParts',
        times(size(1000), (number) => ({ hash, number, data })),
      );
    },
    acts: {
      [`the sweep over ${size(2_000_000)} ended calls, which finds an unused file of ${size(1000)} MB`]: async (
        scene,
      ) => {
        await scene.untilNone(`select count(*) from blobs where "usedAt" = 1`);
        await scene.untilNone('pragma freelist_count');
      },
    },
  }),

  failure: () => ({
    fill(database) {
      addMap(database, largeRecords(1, 4));
      database.exec(`create trigger refuse before delete on pieces begin select raise(abort, 'on purpose'); end`);
    },
    acts: {
      'a chore that throws': (scene) =>
        Promise.all([idlegrid('delete', idOf(1))(scene), scene.stage.coordinator.says(/on purpose/)]),
    },
  }),

  backup: (size) => ({
    fill: (database) => addMap(database, largeRecords(50, megabyte)),
    acts: {
      [`the end of a backup during which ${size(500)} MB arrived`]: async ({ stage: { api } }) => {
        const backup = await api.stream('takeBackup', {});
        const [hash, body] = [sha256('upload'), randomBytes(megabyte)];
        const upload = async (parts: number) => {
          for (let number = 0; number < parts; number++) await api.call('putBlobPart', { hash, number, body });
        };
        await upload(size(500));
        await once(backup.resume(), 'end');
        await upload(200); // The log is copied, and then cut back, at later commits.
      },
    },
  }),

  group(size) {
    let id = '';
    const order =
      (lastJobIs: string, verb: string, ...args: string[]) =>
      async (scene: Scene) => {
        await idlegrid(verb, id, ...args)(scene);
        await untilLastJob(scene, lastJobIs);
      };
    return {
      acts: {
        [`submitting a group of ${size(100_000)}`]: async (scene) => (id = await submit(scene, 'group', size(100_000))),
        'pausing it': order('paused = 1', 'pause'),
        'resuming it': order('paused = 0', 'resume'),
        'changing its priority': order(`options like '%"priority":5%'`, 'priority', '5'),
        'cancelling it': order(`state = 'cancelled'`, 'cancel'),
        'retrying it': async (scene) => {
          await scene.stage.api.call('controlJob', { id, body: { action: 'retry' } });
          await untilLastJob(scene, `state = 'active'`);
        },
      },
    };
  },

  calls: (size) => ({
    acts: { [`submitting ${size(100_000)} lone calls at once`]: (scene) => submit(scene, 'calls', size(100_000)) },
  }),

  iterator: (size) => ({
    acts: {
      [`an iterator's answer that makes ${size(100_000)} jobs`]: async (scene) => {
        await submit(scene, 'iterator', size(100_000));
        await untilLastJob(scene, `kind = 'call' and state = 'active'`);
      },
    },
  }),

  schedule: (size) => ({
    acts: {
      [`setting a schedule of ${size(100_000)} jobs`]: ({ stage }) =>
        stage.node(submitter, 'schedule', String(size(100_000))),
      'its firing': (scene) => untilLastJob(scene, `kind = 'call' and state = 'active'`),
    },
  }),

  leases(size) {
    const [agents, slots] = [size(1000), 20];
    let id = '';
    const until = async ({ stage }: Scene, leases: (count: number) => boolean) => {
      const count = async () => /^idlegrid_leases (\d+)/m.exec(String(await stage.api.call('getMetrics', {})))![1];
      while (!leases(Number(await count()))) await pause(200);
    };
    const order = (action: 'pause' | 'resume' | 'cancel') => async (scene: Scene) => {
      await scene.stage.api.call('controlJob', { id, body: { action } });
      await until(scene, (count) => (action === 'resume' ? count >= 2 * agents * slots : count === 0));
      if (action === 'cancel') await scene.untilNone('select count(*) from leases');
    };
    return {
      async prepare(scene) {
        const { stage } = scene;
        await idlegrid('agent', 'pc', 'pause')(scene);
        await stage.start([process.execPath, pretender, String(agents), '600000', String(slots)]).says(/connected/);
        writeFileSync(join(stage.dir, 'task.ts'), 'export default (n: number) => n;');
        const range = `1..${1000 * agents}`;
        id = (await stage.node(idlegridBin, 'run', 'task.ts', '--range', range, '--memory', '64MB', '--detach')).trim();
        await until(scene, (count) => count >= 2 * agents * slots);
      },
      acts: {
        [`pausing a map with ${2 * agents * slots} leases`]: order('pause'),
        'resuming it': order('resume'),
        'cancelling it, with as many again that were taken back': order('cancel'),
      },
    };
  },

  'what-if': (size) => whatIfLoad(size(2000), 10),

  pools: (size) => whatIfLoad(size(2000), size(500)),

  chain(size) {
    let id = '';
    return {
      acts: {
        [`submitting and running a group of ${size(100_000)} in a chain`]: async (scene) =>
          (id = await submit(scene, 'chain', size(100_000))),
        "the next step, which takes the group's result": async (scene) => {
          await idlegrid('agent', 'pc', 'pools', 'later')(scene);
          await untilLastJob(scene, `state = 'done'`);
        },
        "reading the group's result": async ({ stage: { api } }) =>
          api.call('getResult', { id: (await api.call('getJob', { id })).descendants[0]!.id }),
      },
    };
  },
};
