// A browser's way in, request by request. The coordinator runs in this process, on a clock that can be put forward.
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { startCoordinator } from '@idlegrid/coordinator';
import { newSecret } from '@idlegrid/basics';
import { Endpoint } from '@idlegrid/endpoint';
import { agentSocketPath, eventsSocketPath, parseAddress, parseLink } from '@idlegrid/protocol';
import { systemClock } from '@idlegrid/basics';
import { fetchAuthority } from '@idlegrid/endpoint';
import { pinnedServerName, type Role } from '@idlegrid/protocol';
import { Grid, map } from '@idlegrid/sdk';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { idlegridBin } from '../../support/processes.ts';
import { ScriptedAgent } from '../../support/scripted-agent.ts';
import { tempDir } from '../../support/temp-dir.ts';

const dayMs = 86_400_000;
const bearer = (link: string) => ({ authorization: `Bearer ${parseLink(link).token}` });
const upgrade = {
  connection: 'Upgrade',
  upgrade: 'websocket',
  'sec-websocket-version': '13',
  'sec-websocket-key': 'AAAAAAAAAAAAAAAAAAAAAA==',
};

/** `child` is the source of a stand-in for the program that writes downloads. */
async function serve(child?: string) {
  const dir = tempDir();
  const time = { aheadMs: 0 };
  const clock = {
    ...systemClock,
    epochMs: () => Date.now() + time.aheadMs,
    elapsedMs: () => performance.now() + time.aheadMs,
  };
  if (child) writeFileSync(join(dir, 'child.cjs'), child);
  const childCommand = [process.execPath, child ? join(dir, 'child.cjs') : idlegridBin];
  const listen = { host: '127.0.0.1', port: 0 };
  const coordinator = await startCoordinator({ dataDir: join(dir, 'grid'), listen, childCommand, clock, quiet: true });
  const link = coordinator.adminLink;
  const api = new Endpoint(parseLink(link));
  onTestFinished(async () => {
    api.close();
    await coordinator.close();
  });
  const address = coordinator.addresses[0]!;
  const ca = await fetchAuthority(parseAddress(address), parseLink(link).pin, AbortSignal.timeout(60_000));

  const send = async (line: string, headers: Record<string, string> = {}, more = {}) => {
    const [method, path] = line.split(' ');
    const options = { method, headers, ca, servername: pinnedServerName, agent: false, ...more };
    const outgoing = request(`https://${address}${path}`, options).end();
    const [response] = (await Promise.race([once(outgoing, 'response'), once(outgoing, 'upgrade')])) as [
      IncomingMessage,
    ];
    const body = response.statusCode === 101 ? Buffer.alloc(0) : Buffer.concat(await response.toArray());
    response.socket?.destroy();
    return { status: response.statusCode, headers: response.headers, body, text: body.toString() };
  };
  const createToken = (role: Role, more = {}) =>
    api.call('createToken', { body: { role, pools: [], many: false, ...more } });
  const signIn = async (as = link) => {
    const { headers, text } = await send('POST /api/sign-in', bearer(as));
    return { cookie: headers['set-cookie']![0]!.split(';')[0]!, 'idlegrid-proof': JSON.parse(text).proof as string };
  };
  const statusOf = async (line: string, headers: Record<string, string>) => (await send(line, headers)).status;
  const enrol = (name: string) =>
    ScriptedAgent.start({ createLink: async () => (await createToken('agent')).link } as never, name);

  /** A map whose records have these outcome lines. */
  const finishMap = async (name: string, outcomes: string[]) => {
    const agent = await enrol(newSecret());
    const client = await Grid.connect(link);
    onTestFinished(() => client.close());
    writeFileSync(join(dir, 'task.ts'), 'export default (record) => record;');
    const tasks = await client.load<{ default: (n: number) => number }>(join(dir, 'task.ts'));
    const job = await client.submit(map(tasks.default, [...outcomes.keys()]).with({ name, retries: 0 }));
    for (let done = 0; done < outcomes.length;) {
      const lease = await agent.next('lease');
      await agent.report(lease, lease.first, outcomes.slice(lease.first, lease.first + lease.count));
      done += lease.count;
    }
    await job.finished();
    agent.socket.terminate();
    return job.id;
  };
  return { dir, time, link, address, api, send, statusOf, createToken, signIn, enrol, finishMap };
}

describe('signing in', () => {
  test('gives a guarded cookie that is not the token, and counts only with its proof', async () => {
    const { link, send, signIn, statusOf } = await serve();
    const [cookie] = (await send('POST /api/sign-in', bearer(link))).headers['set-cookie']!;
    expect(cookie!.split('; ').slice(1).sort()).toEqual([
      'HttpOnly',
      'Max-Age=604800',
      'Path=/',
      'SameSite=Strict',
      'Secure',
    ]);
    expect(cookie).toMatch(/^__Host-/);
    expect(cookie).not.toContain(parseLink(link).token);

    const [mine, other] = [await signIn(), await signIn()];
    expect(await statusOf('GET /api/me', mine)).toBe(200);
    expect(await statusOf('POST /api/approvals', { cookie: mine.cookie })).toBe(401);
    expect(await statusOf('GET /api/me', { 'idlegrid-proof': mine['idlegrid-proof'] })).toBe(401);
    expect(await statusOf('GET /api/me', { ...mine, cookie: other.cookie })).toBe(401);
    expect(await statusOf('GET /api/me', { authorization: `Bearer ${mine.cookie.split('=')[1]}` })).toBe(401);
    expect(await statusOf('POST /api/sign-in', mine)).toBe(403);
  });

  test('ends with sign-out, with its token, and with time', async () => {
    const { api, time, createToken, signIn, statusOf } = await serve();
    const [revoked, brief] = [await createToken('view'), await createToken('view', { expiresInMs: dayMs })];
    const all = [await signIn(), await signIn(revoked.link), await signIn(brief.link), await signIn()];
    const statuses = () => Promise.all(all.map((headers) => statusOf('GET /api/me', headers)));
    expect(await statuses()).toEqual([200, 200, 200, 200]);
    await statusOf('DELETE /api/sign-in', all[0]!);
    expect(await statuses()).toEqual([401, 200, 200, 200]);
    await api.call('revokeToken', { id: revoked.id });
    expect(await statuses()).toEqual([401, 401, 200, 200]);
    time.aheadMs = 6 * dayMs;
    expect(await statuses()).toEqual([401, 401, 401, 200]);
    time.aheadMs = 7 * dayMs;
    expect(await statuses()).toEqual([401, 401, 401, 401]);
  });

  test("keeps a token's latest hundred", async () => {
    const { signIn, statusOf } = await serve();
    const all = [];
    for (let count = 0; count < 101; count++) all.push(await signIn());
    expect([await statusOf('GET /api/me', all[0]!), await statusOf('GET /api/me', all[1]!)]).toEqual([401, 200]);
  });

  test("has its token's role, and an agent link has none", async () => {
    const { createToken, signIn, statusOf, finishMap } = await serve();
    const id = await finishMap('job', ['1']);
    const view = await signIn((await createToken('view')).link);
    expect(await statusOf(`GET /api/jobs/${id}`, view)).toBe(200);
    for (const part of ['logs', 'result', 'rejections/groups', 'download?format=csv'])
      expect(await statusOf(`GET /api/jobs/${id}/${part}`, view), part).toBe(403);
    expect(await statusOf('GET /api/tokens', await signIn((await createToken('submit')).link))).toBe(403);
    expect(await statusOf('POST /api/sign-in', bearer((await createToken('agent')).link))).toBe(403);
  });
});

test("another site's page is refused, on the sockets too, which take no cookie", async () => {
  const { link, address, signIn, statusOf } = await serve();
  const mine = await signIn();
  const own = { origin: `https://${address}` };
  const foreign: Record<string, string>[] = [
    { origin: 'https://127.0.0.1:1' },
    { origin: `http://${address}` },
    { origin: 'null' },
    { 'sec-fetch-site': 'same-site' },
    { 'sec-fetch-site': 'cross-site' },
  ];
  for (const headers of foreign) {
    expect(await statusOf('POST /api/approvals', { ...mine, ...headers })).toBe(403);
    expect(await statusOf('POST /api/sign-in', { ...bearer(link), ...headers })).toBe(403);
    expect(await statusOf(`GET ${eventsSocketPath}`, { ...upgrade, ...bearer(link), ...headers })).toBe(403);
  }
  expect(await statusOf('POST /api/approvals', { ...mine, ...own })).toBe(200);
  expect(await statusOf(`GET ${eventsSocketPath}`, { ...upgrade, ...bearer(link), ...own })).toBe(101);
  expect(await statusOf(`GET ${eventsSocketPath}`, { ...upgrade, ...mine, ...own })).toBe(401);
});

test('wrong secrets of every kind are limited by address, and right ones from there still pass', async () => {
  const { link, time, send, signIn, statusOf, enrol } = await serve();
  const mine = await signIn();
  const wrong = { authorization: `Bearer ${newSecret()}` };
  const ways: [string, Record<string, string>][] = [
    ['POST /api/sign-in', wrong],
    ['POST /api/enrol', wrong],
    ['GET /api/me', { ...mine, 'idlegrid-proof': newSecret() }],
    [`GET ${eventsSocketPath}`, { ...upgrade, ...wrong }],
    [`GET ${agentSocketPath}`, { ...upgrade, ...wrong }],
  ];
  const tryAll = () => Promise.all(ways.map(([line, headers]) => statusOf(line, headers)));
  for (let round = 0; round < 4; round++) expect(await tryAll()).toEqual([401, 401, 401, 401, 401]);
  expect(await tryAll()).toEqual([429, 429, 429, 429, 429]);
  expect(Number((await send('GET /api/me', wrong)).headers['retry-after'])).toBeGreaterThan(0);

  expect((await send('GET /api/me', wrong, { localAddress: '127.0.0.2' })).status).toBe(401);
  expect(await statusOf('GET /api/me', bearer(link))).toBe(200);
  expect(await statusOf('GET /api/me', await signIn())).toBe(200);
  expect((await enrol('new-pc')).socket.readyState).toBe(1);
  time.aheadMs = 60_000;
  expect(await statusOf('GET /api/me', wrong)).toBe(401);
});

test('every response has the safe headers, and the page needs nothing inline or from outside', async () => {
  const { link, send } = await serve();
  for (const path of ['/', '/main.js', '/main.css', '/icon.svg', '/api/me', '/nothing']) {
    const { headers } = await send(`GET ${path}`);
    expect(headers['content-security-policy'], path).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
    expect(headers['content-security-policy']).not.toMatch(/unsafe|\*|https?:|data:/);
    expect(headers['x-content-type-options']).toBe('nosniff');
  }
  const page = await send('GET /');
  expect(page.text).toContain('<script type="module" src="/main.js"></script>');
  expect((await send('GET /', { 'if-none-match': page.headers.etag! })).status).toBe(304);

  const plain = await send('GET /api/openapi.json', bearer(link));
  const packed = await send('GET /api/openapi.json', { ...bearer(link), 'accept-encoding': 'gzip' });
  expect(plain.headers['cache-control']).toBe('no-store');
  expect(gunzipSync(packed.body).toString()).toBe(plain.text);
});

describe('a download', () => {
  test("is safe for a spreadsheet, under a name made from the job's", async () => {
    const { link, send, finishMap } = await serve();
    const id = await finishMap('../"Çmimet"; <b>.exe', ['{"sum":"=1+1"}', '{"sum":"007"}']);
    const csv = await send(`GET /api/jobs/${id}/download?format=csv`, bearer(link));
    expect(csv.text).toBe("\uFEFFsum\n'=1+1\n007\n");
    expect(csv.headers).toMatchObject({
      'content-length': String(csv.body.length),
      'content-disposition': `attachment; filename="_mimet-b-exe.csv"; filename*=UTF-8''%C3%87mimet-b-exe.csv`,
    });
    const lines = await send(`GET /api/jobs/${id}/download?format=jsonl`, bearer(link));
    expect(lines.text).toBe('{"sum":"=1+1"}\n{"sum":"007"}\n');
    expect((await send(`GET /api/jobs/${id}/download?format=rejects`, bearer(link))).status).toBe(409);
  });

  test('whose writer fails is a refusal, and leaves nothing behind', async () => {
    const { link, send, finishMap } = await serve(`
      require('node:fs').writeFileSync(process.argv.at(-1), 'half a file');
      console.error('the disk is full');
      process.exit(1);`);
    const id = await finishMap('job', ['1']);
    const temporary = tempDir();
    vi.stubEnv('TMPDIR', temporary);
    onTestFinished(() => void vi.unstubAllEnvs());
    for (let attempt = 0; attempt < 3; attempt++) {
      const { status, text, headers } = await send(`GET /api/jobs/${id}/download?format=csv`, bearer(link));
      expect([status, headers['content-disposition']]).toEqual([500, undefined]);
      expect(text).toContain('the disk is full');
    }
    expect(readdirSync(temporary)).toEqual([]);
  });

  test('has a writer that can read its own job alone; two run at once, and each ends with its reader', async () => {
    const { dir, link, send, statusOf, finishMap } = await serve(`
      const fs = require('node:fs');
      fs.writeFileSync(__dirname + '/new' + process.pid, process.env.IDLEGRID_LINK);
      fs.renameSync(__dirname + '/new' + process.pid, __dirname + '/pid' + process.pid);
      setTimeout(() => {}, 120_000);`);
    const [id, other] = [await finishMap('one', ['1']), await finishMap('other', ['2'])];
    const writers = () => readdirSync(dir).filter((name) => name.startsWith('pid'));
    const start = (signal: AbortSignal) =>
      send(`GET /api/jobs/${id}/download?format=csv`, bearer(link), { signal }).catch(() => {});
    const [first, later] = [new AbortController(), new AbortController()];
    onTestFinished(() => later.abort());

    void start(first.signal);
    await expect.poll(writers).toHaveLength(1);
    const [writer] = writers();
    void start(later.signal);
    await expect.poll(writers).toHaveLength(2);
    expect(await statusOf(`GET /api/jobs/${id}/download?format=csv`, bearer(link))).toBe(429);

    const lent = bearer(readFileSync(join(dir, writer!), 'utf8'));
    expect(await statusOf(`GET /api/jobs/${id}/outcomes?from=0`, lent)).toBe(200);
    for (const line of [`GET /api/jobs/${other}/outcomes?from=0`, `DELETE /api/jobs/${id}`, 'GET /api/jobs'])
      expect(await statusOf(line, lent), line).toBe(403);

    first.abort();
    await expect.poll(() => existsSync(`/proc/${writer!.slice(3)}`)).toBe(false);
    expect(await statusOf(`GET /api/jobs/${id}`, lent)).toBe(401);
    void start(later.signal);
    await expect.poll(writers).toHaveLength(3);
  });
});
