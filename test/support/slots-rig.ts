import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { newId, sha256, stringifyJson, systemClock } from '@idlegrid/basics';
import { encodeFrames, pack, unpack } from '@idlegrid/protocol';
import { expect, onTestFinished } from 'vitest';
import { Chunk } from '../../agent/core/chunk.ts';
import { Slots } from '../../agent/core/slots.ts';
import { loadPlatform } from '../../agent/platform/index.ts';
import { scriptRuntime } from '../../agent/script-runtime.ts';
import { Cache } from '../../agent/storage/cache.ts';
import { Inputs } from '../../agent/storage/inputs.ts';
import { Spool } from '../../agent/storage/spool.ts';
import { realRunners } from '../../agent/supervisor/runners.ts';
import { bundleModule } from '../../sdk/bundle.ts';
import { tempDir } from './temp-dir.ts';

/** The agent's slots with real runners in a real sandbox. The test plays the coordinator. */
export async function startSlots({
  level = 'basic',
  slots: count = 1,
  maps = {},
  dir = tempDir(),
  network = false,
} = {}) {
  const platform = await loadPlatform();
  const sandbox = await platform.openSandbox(dir, scriptRuntime(), () => {}, { dedicated: true });
  onTestFinished(() => sandbox.close());
  const blobs = new Map();
  const pulls = [];
  /** Leases are of this job unless they name another. */
  const job = newId();
  /** The records' files by their indexes, and each request for them. A test may delay or refuse one in `onRead`. */
  const coordinator = { files: new Map(), reads: [], onRead: async () => {} };
  const inputs = await Inputs.open(join(dir, 'inputs'), async (_route, { body: { parts } }, signal) => {
    coordinator.reads.push(parts);
    await coordinator.onRead(parts, signal);
    return Buffer.concat(
      parts.map(({ number, offset, bytes }) => coordinator.files.get(number).subarray(offset, offset + bytes)),
    );
  });
  onTestFinished(() => inputs.close());
  const spool = await Spool.open(join(dir, 'outputs'), []);
  const disk = { keepFreeBytes: 0, wasFull: false };
  const startRunner = realRunners({
    sandbox,
    inputs,
    spool,
    cache: await Cache.open(join(dir, 'cache')),
    fetchPart: async (hash, number) => blobs.get(hash).subarray(number * 2 ** 20, (number + 1) * 2 ** 20),
    async fetchOutcomes(map, from) {
      pulls.push(from);
      const lines = maps[map].slice(from, from + 2);
      const data = pack(lines.map((line) => `${line}\n`).join(''));
      return encodeFrames(lines.length > 0 ? [{ first: from, count: lines.length, data }] : [])[0];
    },
  });
  const slots = new Slots({
    clock: systemClock,
    startRunner,
    maxChunks: Infinity,
    onChange: () => inputs.fetchAhead(slots.upcoming, disk.keepFreeBytes),
    onDiskFull: () => (disk.wasFull = true),
  });
  const allowance = { slots: count, memoryBytes: 2 ** 33, diskBytes: 2 ** 36, network, sandbox: level, programs: true };
  slots.allow(allowance);
  onTestFinished(() => slots.allow({ ...allowance, slots: 0 }));

  function store(content) {
    const bytes = Buffer.from(content);
    blobs.set(sha256(bytes), bytes);
    return { hash: sha256(bytes), bytes: bytes.length };
  }

  function workOf(task, { params = {}, files = {}, region = {}, output, ...options }) {
    const sent = Object.entries(files).map(([name, content]) => ({ name, ...store(content) }));
    const defaults = {
      priority: 0,
      timeoutMs: 60_000,
      memoryBytes: 2 ** 29,
      cores: 1,
      diskBytes: null,
      network: false,
      concurrency: 1,
      team: 'default',
    };
    return {
      ...defaults,
      layout: { format: 'json' },
      ...options,
      task: { ...task, ...region, output, params, files: sent },
    };
  }

  /** `imports` are further source files, by their path from task.ts. */
  async function module(source, { imports = {}, ...options } = {}) {
    const folder = join(dir, newId(), 'src');
    for (const [path, text] of Object.entries({ ...imports, 'task.ts': source })) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text);
    }
    return bundled(join(folder, 'task.ts'), options);
  }

  async function bundled(path, { export: name = 'default', ...options } = {}) {
    const { code } = await bundleModule(path);
    return workOf({ kind: 'module', code: store(code), export: name }, options);
  }

  /** `problems` marks rows as unreadable, by their place. */
  function lease(work, records, { restored, problems = {}, ...fields } = {}) {
    const lines = records.map((value, place) => [place + 1, value, ...(problems[place] ? [problems[place]] : [])]);
    const data = pack(lines.map((line) => `${stringifyJson(line)}\n`).join(''));
    const message = { lease: newId(), job, first: 0, count: records.length, careful: false, data, ...fields };
    const messages = [];
    const ended = Promise.withResolvers();
    const chunk = new Chunk({ lease: message, work, restored: restored && pack(restored) }, systemClock, (sent) => {
      messages.push(sent);
      const isLast = sent.type === 'piece' && sent.first + sent.count === message.first + message.count;
      if (isLast || sent.type === 'release') ended.resolve(account);
    });
    const sent = (type) => messages.filter((each) => each.type === type);
    const account = {
      ...message,
      messages,
      sent,
      ended: ended.promise,
      get lines() {
        return sent('piece').flatMap((piece) => unpack(piece.data).toString().split('\n').slice(0, -1));
      },
      get results() {
        return this.lines.map((line) => (line === '' ? undefined : JSON.parse(line.replace(/^!/, ''))));
      },
      get release() {
        return sent('release')[0]?.release;
      },
      get log() {
        return sent('log').reduce((all, { text }) => all + text, '');
      },
      /** The results, with the spool's bytes in place of each hash: for a folder, by their paths. */
      async outputs() {
        const files = (await Promise.all(sent('piece').map((piece) => spool.filesOf(piece)))).flat();
        const contents = new Map(files.map(({ hash, data, path }) => [hash, data ?? readFileSync(path)]));
        const contentOf = ({ hash }) => contents.get(hash)?.toString('latin1');
        return this.results.map((result) => {
          if (result?.members)
            return Object.fromEntries(result.members.map((each) => [each.path, contentOf(each) ?? null]));
          return result?.hash ? contentOf(result) : result;
        });
      },
      printed: (text) => expect.poll(() => account.log).toContain(text),
    };
    slots.add(chunk);
    return account;
  }

  /** Leases files, given as their contents by their paths. */
  function leaseFiles(work, contents, fields = {}) {
    const records = Object.entries(contents).map(([path, content], place) => {
      const bytes = Buffer.from(content, 'latin1');
      coordinator.files.set((fields.first ?? 0) + place, bytes);
      return { path, hash: sha256(bytes), bytes: bytes.length };
    });
    return lease({ ...work, layout: { format: 'files' } }, records, fields);
  }

  return {
    dir,
    disk,
    coordinator,
    leaseFiles,
    runFiles: (work, contents, fields) => leaseFiles(work, contents, fields).ended,
    command: (words, options = {}) => workOf({ kind: 'command', words }, options),
    resume: () => slots.allow(allowance),
    slots,
    pulls,
    module,
    bundled,
    lease,
    program: (command, options = {}) => workOf({ kind: 'program', command }, options),
    run: (work, records, fields) => lease(work, records, fields).ended,
    giveWay: () => slots.allow({ ...allowance, slots: 0 }),
  };
}
