import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startSlots } from '../../test/support/slots-rig.ts';

const calls = { layout: { format: 'arguments' } };
const late = { message: expect.stringContaining('late') };
const fail = "() => { throw new Error('late'); }";
const lingers = (chunk) => expect.poll(() => chunk.sent('lingering'), { timeout: 10_000 }).toHaveLength(1);

describe('an error that plain Node would stay for', () => {
  test.each([
    ['a timer', `setTimeout(${fail}, 400)`],
    ['a chain of timers', `(async () => { for (let i = 0; i < 20; i++) await sleep(20); })().then(${fail})`],
    ['an interval', `setInterval(${fail}, 400)`],
    ['zlib', `sleep(300).then(() => gzip(randomBytes(2 ** 21), ${fail}))`],
    ['Web Crypto', `sleep(300).then(derive).then(${fail})`],
    ['process.exit', 'setTimeout(() => process.exit(1), 400)'],
  ])('from %s keeps a map from ending, chunk after chunk', async (name, work) => {
    const { module, lease } = await startSlots();
    const task = await module(
      `import { setTimeout as sleep } from 'node:timers/promises';
      import { gzip } from 'node:zlib'; import { randomBytes } from 'node:crypto';
      const key = await crypto.subtle.importKey('raw', randomBytes(8), 'PBKDF2', false, ['deriveBits']);
      const derive = () => crypto.subtle.deriveBits({ name: 'PBKDF2', hash: 'SHA-1', salt: randomBytes(8), iterations: 1e5 }, key, 8);
      export default (n) => { if (n === 1) setInterval(() => {}, 50); if (n === 3) ${work}; return n; }`,
      { timeoutMs: 2000 },
    );
    const chunks = await Promise.all([lease(task, [1, 2]).ended, lease(task, [3, 4], { first: 2 }).ended]);
    const error = name === 'process.exit' ? { message: expect.stringContaining('status 1') } : late;
    expect(chunks[1].results).toEqual([3]);
    expect(chunks.map(({ release }) => release)).toContainEqual({
      cause: 'broken',
      error: expect.objectContaining(error),
    });
  });
});

test.each([`setTimeout(${fail}, 200)`, `setInterval(${fail}, 200)`])('the top level %s breaks the job', async (top) => {
  const { module, run } = await startSlots();
  const { results, release } = await run(await module(`${top}; export default (n) => n`), [1, 2]);
  expect({ results, release }).toMatchObject({ results: [1], release: { cause: 'broken', error: late } });
});

test('a call bears its own late error, and those beside it bear none', async () => {
  const { module, lease } = await startSlots();
  const work = await module(
    `export default (n) => n === 1 ? new Promise(() => setInterval(() => {}, 5))
      : void setTimeout(${fail}, n === 2 ? 30_000 : 200)`,
    { ...calls, concurrency: 3 },
  );
  const ended = await Promise.all([1, 2, 3].map((n) => lease(work, [[n]], { job: `${n}`.repeat(16) }).ended));
  expect(ended.map(({ results, release }) => [results, release.cause])).toEqual([
    [[], 'returned'],
    [[], 'returned'],
    [[], 'crashed'],
  ]);
});

test('a call does not wait for the work of those beside it', async () => {
  const { module, lease, run } = await startSlots();
  const source = 'export default (n) => n === 1 ? new Promise((go) => setTimeout(go, 30_000)) : n';
  const work = await module(source, { ...calls, concurrency: 2 });
  lease(work, [[1]]);
  const { results, sent } = await run(work, [[2]]);
  expect([results, sent('lingering')]).toEqual([[2], []]);
});

test('a timer that is never cleared holds back one outcome of each chunk, and not the slot', async () => {
  const { module, lease, giveWay } = await startSlots();
  const work = await module(`export default (n) =>
    Promise.race([n, new Promise((_, reject) => setTimeout(reject, 30_000, new Error('slow')))])`);
  const chunks = [0, 3, 6].map((first) => lease(work, [first, first + 1, first + 2], { first }));
  await lingers(chunks[2]);
  expect(chunks.flatMap(({ results }) => results)).toEqual([0, 1, 3, 4, 6, 7]);
  giveWay();
  const { release, log } = await chunks[0].ended;
  expect([release.cause, log]).toEqual(['yielded', expect.stringContaining('goes unseen')]);
});

test('the last outcome comes once the work has ended', async () => {
  const { module, run } = await startSlots();
  const work = await module("export default (n) => (setTimeout(console.log, 300, 'end'), n)", { timeoutMs: 2000 });
  const { results, log, sent } = await run(work, [1, 2]);
  expect([results, log, sent('lingering').length]).toEqual([[1, 2], 'end\nend\n', 1]);
});

test('a late error fails the job where it cuts short the work of reported records', async () => {
  const { module, run } = await startSlots();
  const work = await module(`export default (n) => (setTimeout(${fail}, n === 1 ? 30_000 : 50), n)`);
  expect(await run(work, [1, 2], { careful: true })).toMatchObject({ results: [1], release: { cause: 'broken' } });
});

test('work that spins after its record has returned is timed out', async () => {
  const { module, run } = await startSlots();
  const work = await module('export default (n) => (setTimeout(() => { for (;;); }, 50), n)', { timeoutMs: 200 });
  expect((await run(work, [1])).release).toMatchObject({ cause: 'crashed', error: { name: 'Timeout' }, alone: true });
});

test.each([
  ['', 'setInterval(() => {}, 1000)'],
  ['', 'setTimeout(() => {}, 3_600_000)'],
  ['(function again() { setTimeout(again, 5); })()', ''],
  ["(await import('node:events')).once(new MessageChannel().port1, 'message')", ''],
])('what outlasts the timeout rejects nothing, and the log says so once: %s%s', async (top, each) => {
  const { module, run } = await startSlots();
  const work = await module(`${top}; export default (n) => { ${each}; return n; }`, { timeoutMs: 200 });
  const chunks = [await run(work, [1, 2]), await run(work, [3], { first: 2 })];
  expect(chunks.flatMap(({ results }) => results)).toEqual([1, 2, 3]);
  expect(chunks.flatMap(({ log }) => log.match(/.+/g) ?? [])).toEqual([expect.stringContaining('goes unseen')]);
  if (top.includes('again')) expect(chunks[1].sent('lingering')).toEqual([]);
});

test('work that has ended, or that Node would not stay for, holds nothing back', async () => {
  const { module, run } = await startSlots();
  const work =
    await module(`import { pbkdf2, pbkdf2Sync } from 'node:crypto'; import { gzip, gzipSync } from 'node:zlib';
    import { readFile } from 'node:fs/promises'; import { promisify } from 'node:util';
    setInterval(() => {}, 5).unref();
    export default async (n) => {
      pbkdf2Sync('a', 'b', 1, 8, 'sha1'); gzipSync('a'); clearTimeout(setTimeout(() => {}, 9000)); AbortSignal.timeout(9000);
      await promisify(pbkdf2)('a', 'b', 1, 8, 'sha1'); await promisify(gzip)('a'); await readFile('none').catch(() => {});
      await crypto.subtle.digest('SHA-256', Buffer.alloc(1)); await new Promise((go) => setTimeout(go, 1));
      return n;
    }`);
  const { results, log, sent } = await run(work, [1]);
  expect([results, log, sent('lingering')]).toEqual([[1], '', []]);
});

describe('over the network', () => {
  async function start(server, source) {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const rig = await startSlots({ network: true });
    const top = `import http from 'node:http'; import net from 'node:net'; import { once } from 'node:events';
      const port = ${server.address().port}, url = 'http://127.0.0.1:' + port;`;
    return { ...rig, work: await rig.module(top + source, { ...calls, network: true }) };
  }

  // The first call opens the connection, so only the second one's request can be what is waited for.
  test.each([
    ['fetch', 'const ask = (path) => fetch(url + path).then((answer) => answer.text());'],
    [
      'node:http',
      "const ask = (path) => new Promise((go) => http.get(url + path, (answer) => answer.resume().on('end', go)));",
    ],
  ])('an answer to %s is waited for to its end, and an idle connection is not', async (_name, ask) => {
    const slow = Promise.withResolvers();
    const { work, run, lease } = await start(
      createServer(({ url }, answer) => (url === '/' ? answer.end() : answer.write('a', () => slow.resolve(answer)))),
      `${ask} export default async (n) => void (n === 1 ? await ask('/') : ask('/slow').then(${fail}))`,
    );
    expect((await run(work, [[1]])).sent('lingering')).toEqual([]);
    const second = lease(work, [[2]]);
    await lingers(second);
    const answer = await slow.promise;
    await run(work, [[1]]);
    answer.end();
    expect((await second.ended).release).toMatchObject({ cause: 'crashed', error: late });
  });

  test('an answer on a connection of the top level is waited for', async () => {
    const asked = Promise.withResolvers();
    const { work, run, lease } = await start(
      createTcpServer((socket) => socket.on('error', () => {}).once('data', () => asked.resolve(socket))),
      `const socket = net.connect(port, '127.0.0.1').on('data', ${fail});
      export default (n) => void (n === 2 && socket.write('?'))`,
    );
    await run(work, [[1]]);
    const second = lease(work, [[2]]);
    await lingers(second);
    (await asked.promise).end('no');
    expect((await second.ended).release).toMatchObject({ cause: 'broken', error: late });
  });
});
