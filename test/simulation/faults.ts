// All that goes wrong in an office, and all that its people order. Each ends by itself, or when calm comes.
import type { Body } from '@idlegrid/protocol';
import { controlAgent } from '../../coordinator/writer/index.ts';
import { refusedWith, type Authors } from './authors.ts';
import type { Office } from './office.ts';
import type { Pc } from './pc.ts';
import { minuteOf, writePolicy, type Terms } from './policies.ts';
import { token, type CommitFault } from './server.ts';
import type { World } from './world.ts';

export type Fault = (pc: Pc) => unknown;

export function makeUpTerms({ random, epochMs, hasLongRecords }: World): Terms {
  const makeUpHold = () => ({
    forMs: random.pick([8000, 70_000, 600_000]),
    memoryBytes: random.pick([0.3, 4]) * 2 ** 30,
  });
  return {
    hold: hasLongRecords && random.chance(0.9) ? makeUpHold() : undefined,
    idleAfterMs: random.pick([300, 1000, 3000]),
    coresPercent: random.pick([50, 100, 100]),
    shutMinute: random.chance(0.4) ? minuteOf(epochMs) + random.pick([0, 1, 1]) : undefined,
    bytesPerSecond: random.chance(0.15) ? 10_240 : undefined,
  };
}

export function faultsOf(world: World, { server }: Office, authors: Authors): Record<string, Fault> {
  const { random, timeline, ledger } = world;
  const aWhileMs = () => random.pick([200, 2000, 7000, 20_000]) * (0.5 + random.next());
  const aWhile = () => timeline.sleep(aWhileMs());
  const jumpMs = () => random.pick([-1, 1]) * random.pick([2000, 45_000, 3_600_000]);
  const someJob = () => random.pick([...(server.isUp ? server.writer.grid.jobs.unfinished.keys() : [])]);
  const order = (id: string | undefined, body: Body<'controlJob'>) => id && authors.order(id, body);
  const atNextCommit = (fault: CommitFault) => () => (server.commitFault = fault);
  const restart = (how: 'stopped' | 'killed' | 'power cut') => async (pc: Pc) => {
    const { process } = pc;
    if (!pc.isAwake) return;
    if (how === 'stopped') await Promise.race([pc.stop(), timeline.sleep(3000)]);
    if (process.isDead) return;
    pc.kill(how === 'stopped' ? 'killed' : how);
    await aWhile();
    pc.start();
  };

  return {
    'connection drops': (pc) => pc.line?.reset(),
    'connection dies silently': (pc) => pc.line?.silence(),
    'acknowledgements are lost': async ({ line }) => {
      if (line) line.down.isCut = true;
      await aWhile();
      line?.reset();
    },
    'cable is pulled': (pc) => {
      pc.unpluggedUntilMs = timeline.nowMs + aWhileMs();
      if (random.chance(0.5)) pc.line?.silence();
      else pc.line?.reset();
    },
    'agent restarts': restart('stopped'),
    'agent is killed': restart('killed'),
    'PC loses power': restart('power cut'),
    'PC sleeps': (pc) => pc.isAwake && pc.sleep(aWhileMs(), random.chance(0.5)),
    'PC is busy': async (pc) => {
      const memoryBytes = random.between(0.3 * pc.build.memoryBytes, pc.build.memoryBytes);
      pc.others = { load: random.next(), memoryBytes };
      await aWhile();
      pc.others = { load: 0.02, memoryBytes: 2 ** 30 };
    },
    ...(world.hasLongRecords && {
      'mouse is bumped': async (pc) => {
        if (pc.isInUse) return;
        pc.arrive();
        await aWhile();
        pc.leave();
      },
      'desk frees its memory': (pc) => pc.isAwake && pc.agent.giveUpHeld(),
      'freezes fail': async (pc) => {
        pc.freezeLastsMs = random.pick([0, 3000]);
        await aWhile();
        pc.freezeLastsMs = Infinity;
      },
    }),
    "PC's clock jumps": (pc) => (pc.clockAheadMs += jumpMs()),

    "coordinator's clock jumps": () => (server.clockAheadMs += jumpMs()),
    'coordinator crashes': () => server.crash(),
    'coordinator freezes': async () => {
      const { process } = server;
      process.freeze();
      await aWhile();
      process.thaw();
    },
    'next commit fails': atNextCommit('commit fails'),
    'next commit seems to fail': atNextCommit('commit seems to fail'),
    'crash before next commit': atNextCommit('crash before commit'),
    'crash after next commit': atNextCommit('crash after commit'),

    'chores run': () => void (server.isUp && server.chores.run().catch(refusedWith(503))),
    'policy changes': () => {
      const text = writePolicy(world, makeUpTerms(world));
      return server.request((grid) => grid.fleet.applyPolicy({ text }, token.name));
    },
    'job is cancelled': () => order(someJob(), { action: 'cancel' }),
    'job is paused': async () => {
      const id = someJob();
      await order(id, { action: 'pause' });
      await aWhile();
      await order(id, { action: 'resume' });
    },
    'job is prioritised': () => order(someJob(), { action: 'prioritise', priority: random.between(-2, 3) }),
    'job is retried': () => order(random.pick([...ledger.accepted.keys()]), { action: 'retry' }),
    'job is stopped and mended': async () => {
      const id = random.pick([...ledger.accepted.keys()]);
      await order(id, { action: 'cancel' });
      const task = { params: { mend: String(random.between(1, 1000)) } };
      await order(id, { action: 'retry', task, options: random.chance(0.5) ? { priority: 1 } : undefined });
    },
    'agent is paused': async ({ name }) => {
      await server.request((grid) => controlAgent(grid, name, { action: 'pause' }));
      await aWhile();
      await server.request((grid) => controlAgent(grid, name, { action: 'resume' }));
    },
    'grid is paused': async () => {
      await server.request((grid) => grid.fleet.membership.setAllPaused(true));
      await aWhile();
      await server.request((grid) => grid.fleet.membership.setAllPaused(false));
    },
  };
}
