// Jobs that need a system, a program or disk space.
import assert from 'node:assert/strict';
import { pool } from '../office.ts';
import type { Pc } from '../pc.ts';
import type { Scenario, Stage } from '../stage.ts';

const GB = 2 ** 30;
/** The first task of a scenario is called this, and so is its program where it is a command. */
const firstWord = 'task1';
const command = { kind: 'command', outputBytes: 10 } as const;
const oneRecord = { from: 'list' as const, records: ['1'] };

async function putToSleep(stage: Stage, pc: Pc): Promise<void> {
  void pc.sleep(3_600_000, true);
  await stage.sleep(30_000);
}

export const needs: Scenario[] = [
  {
    name: 'a job runs only on its system, and says so where no PC has that',
    pcs: [{}, {}, { os: 'Windows_NT' }],
    async play(stage) {
      const id = await stage.map(40, {}, { os: 'windows' });
      await stage.ends(id, 6000);
      assert.deepEqual(stage.pcsOf(id), ['pc3']);
      await stage.waits(await stage.map(4, {}, { os: 'windows', pool }), /needs Windows, which none of its PCs runs/);
    },
  },
  {
    name: 'a command runs only where its program is, and no other PC begins it',
    pcs: [{ lacks: [firstWord] }, {}, { lacks: [firstWord] }],
    async play(stage, _lacking, having) {
      const id = await stage.map(20, command);
      await stage.ends(id, 6000);
      assert.deepEqual(stage.pcsOf(id), ['pc2']);
      assert.deepEqual(stage.agent(having).offer?.programs, [firstWord]);
    },
  },
  {
    name: 'a PC is asked only about the programs of jobs that could go to it',
    pcs: [{}, {}, {}],
    async play(stage, inPool, _another, outside) {
      await stage.ends(await stage.map(4, {}, { programs: ['tool'], pool }), 3000);
      assert.deepEqual([[...inPool.lookedFor], [...outside.lookedFor]], [['tool'], []]);
    },
  },
  {
    name: 'a job waits for a program that it names, and goes on when that is installed',
    pcs: [{ lacks: ['tool'] }, { lacks: ['tool'] }],
    async play(stage, _first, second) {
      const id = await stage.map(4, {}, { programs: ['tool'] });
      await stage.sleep(60_000);
      await stage.waits(id, /None of its PCs has the program "tool"/);
      second.lacks = [];
      await stage.ends(id, 5000);
      assert.deepEqual(stage.pcsOf(id), ['pc2']);
    },
  },
  {
    name: 'a mistyped command fails at once, even while every PC is in use',
    pcs: [{ lacks: [firstWord] }, { lacks: [firstWord] }],
    async play(stage, ...pcs) {
      for (const pc of pcs) pc.arrive();
      await stage.sleep(1000);
      const { error } = await stage.ends(await stage.map(20, command), 600, { state: 'failed' });
      assert.match(error!.message, /No PC has the program "task1"/);
    },
  },
  {
    name: 'a command waits for the one PC that has its program, while that is short of disk space',
    pcs: [{ lacks: [firstWord] }, { diskBytes: 30 * GB }],
    async play(stage, _lacking, having) {
      having.usersDiskBytes = 25 * GB;
      await stage.sleep(3000);
      const id = await stage.map(2, command, { diskBytes: 10 * GB });
      await stage.sleep(30_000);
      await stage.waits(id, /The PCs that have its programs do not meet its other needs: pc2/);
      having.usersDiskBytes = 0;
      await stage.ends(id, 10_000);
    },
  },
  {
    name: 'a command that failed for its program runs the moment that is installed',
    pcs: [{ lacks: [firstWord] }],
    async play(stage, pc) {
      const task = stage.task(command);
      const submit = async () => {
        const id = stage.world.random.id();
        await stage.authors.submit({ kind: 'map', id, task, input: oneRecord }, 0, 0);
        return id;
      };
      await stage.ends(await submit(), 600, { state: 'failed' });
      pc.lacks = [];
      await stage.ends(await submit(), 2000);
    },
  },
  {
    name: "a workflow's mistyped later step fails it before its first step is done",
    pcs: [{ lacks: ['task2'] }],
    async play(stage) {
      const id = stage.world.random.id();
      const tasks = [stage.task({ costMs: 60_000 }), stage.task(command)];
      const jobs = tasks.map((task) => ({ kind: 'map' as const, task, input: oneRecord }));
      await stage.authors.submit({ kind: 'chain', id, jobs }, 0, 0);
      await stage.ends(id, 600, { state: 'failed' });
    },
  },
  {
    name: 'a command that the PCs lack waits for one that is asleep and was never asked',
    pcs: [{ lacks: [firstWord] }, {}],
    terms: { wakeOnLan: true },
    async play(stage, _lacking, sleeper) {
      await putToSleep(stage, sleeper);
      const id = await stage.map(4, command);
      await stage.sleep(5000);
      await stage.waits(id, /No PC that was asked has the program "task1".* offline \(1\)/);
      assert(stage.world.counts.has('wake packet'));
    },
  },
  {
    name: 'what a sleeping PC has is remembered through a restart, so it is woken only where it fits',
    pcs: [
      { lacks: ['had', 'lacked'], diskBytes: 8 * GB },
      { lacks: ['lacked'], cores: 2, diskBytes: 50 * GB },
    ],
    terms: { wakeOnLan: true },
    async play(stage, _neighbour, sleeper) {
      const { counts } = stage.world;
      await stage.map(4, {}, { programs: ['had', 'lacked'] });
      await stage.sleep(1000);
      await putToSleep(stage, sleeper);
      await stage.restartCoordinator();
      const unfit = [{ programs: ['lacked'] }, { cores: 3 }, { diskBytes: 60 * GB }, { os: 'windows' as const }];
      for (const options of unfit) await stage.map(4, {}, options);
      await stage.sleep(30_000);
      assert.equal(counts.get('wake packet'), undefined);
      const id = await stage.map(4, {}, { programs: ['had'], cores: 2, diskBytes: 40 * GB });
      await stage.until('the sleeper is woken', 5000, () => counts.has('wake packet'));
      await stage.waits(id, /The PCs that it fits are offline: pc2/);
    },
  },
  {
    name: 'disk space is reserved, and a job that needs more than any PC has says so',
    pcs: [{ cores: 4, diskBytes: 30 * GB }],
    async play(stage) {
      const options = { diskBytes: 10 * GB };
      const ids = [await stage.map(8, { costMs: 1000 }, options), await stage.map(8, { costMs: 1000 }, options)];
      await stage.sleep(500);
      assert.equal((await Promise.all(ids.map((id) => stage.job(id)))).flatMap(({ chunks }) => chunks).length, 4);
      for (const id of ids) await stage.ends(id, 12_000);
      await stage.waits(await stage.map(4, {}, { diskBytes: 40 * GB }), /needs 40GB of disk space.* Lower --disk/);
    },
  },
  {
    name: 'a runaway record fills a small disk once, and is rejected on a PC with room',
    pcs: [{ diskBytes: 12 * GB }, {}],
    async play(stage, _small, roomy) {
      await stage.orderAgent(roomy, 'pause');
      const id = await stage.map(8, { ...command, writesBytes: (record) => (record === 5 ? Infinity : 0) });
      await stage.sleep(300_000);
      assert.equal((await stage.job(id)).results, 7);
      assert.equal(stage.world.counts.get('runaway'), 1);
      await stage.orderAgent(roomy, 'resume');
      await stage.ends(id, 300_000, { rejected: 1 });
    },
  },
  {
    name: 'records that fit on a disk alone, and not together, take turns',
    pcs: [{ cores: 8, diskBytes: 30 * GB }],
    async play(stage) {
      await stage.ends(await stage.map(16, { ...command, writesBytes: () => 20 * GB }), 600_000);
    },
  },
  {
    name: "a check that does not fit on the second PC's disk leaves that alone, and waits for another",
    pcs: [{}, { diskBytes: 12 * GB }, {}],
    async play(stage, _first, small, last) {
      for (const pc of [small, last]) await stage.orderAgent(pc, 'pause');
      const id = await stage.map(1, { ...command, writesBytes: () => 20 * GB }, { verify: 1 });
      await stage.sleep(60_000);
      await stage.orderAgent(small, 'resume');
      await stage.sleep(30_000);
      for (let seconds = 0; seconds < 120; seconds += 5) {
        assert.equal(small.freeDiskBytes, 12 * GB);
        await stage.sleep(5000);
      }
      await stage.waits(id, /waits for a second PC/);
      await stage.orderAgent(last, 'resume');
      await stage.ends(id, 30_000);
    },
  },
  {
    name: 'a command with the network, which is never held, is not advised to be',
    pcs: [{}],
    terms: { network: true },
    async play(stage, pc) {
      stage.disturb(pc, 15_000);
      const id = await stage.map(1, { ...command, costMs: 60_000 }, { network: true });
      await stage.sleep(120_000);
      assert.match((await stage.job(id)).reason ?? '', /It needs a PC that is left alone for longer\./);
    },
  },
  {
    name: "a PC's own full disk rejects nothing, and its record says what it waits for",
    pcs: [{ diskBytes: 30 * GB }],
    async play(stage, pc) {
      pc.usersDiskBytes = 20 * GB;
      const id = await stage.map(3, { ...command, writesBytes: (record) => (record === 1 ? 20 * GB : 0) });
      await stage.sleep(300_000);
      await stage.waits(id, /Record 2 wrote until a PC's disk ran short/);
      pc.usersDiskBytes = 0;
      await stage.ends(id, 30_000);
    },
  },
];
