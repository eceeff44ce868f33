import { once } from 'node:events';
import { createServer } from 'node:https';
import { createServer as createTcpServer, type AddressInfo } from 'node:net';
import { Endpoint } from '@idlegrid/endpoint';
import { parseLink } from '@idlegrid/protocol';
import { group } from '@idlegrid/sdk';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../support/client.ts';
import { startGrid, testPolicy } from '../support/grid.ts';
import { describeNeeding } from '../support/needs.ts';
import { freePort } from '../support/server-process.ts';
import { startSquid } from '../support/squid.ts';

const at = (host: string, link: string) => link.replace('127.0.0.1', host);

function useProxy(url: string) {
  for (const name of ['https_proxy', 'no_proxy', 'NO_PROXY']) vi.stubEnv(name, undefined);
  vi.stubEnv('HTTPS_PROXY', url);
}

describeNeeding(['squid', 'openssl', 'bwrap'], 'behind a proxy', () => {
  let squid: Awaited<ReturnType<typeof startSquid>>;
  beforeAll(async () => void (squid = await startSquid()));
  afterAll(() => squid.stop());
  afterEach(() => void vi.unstubAllEnvs());

  /** A web server with a certificate from the office's own authority. */
  async function startSite() {
    const heard: { login?: string; body: string }[] = [];
    const server = createServer(squid.certificate, (request, response) => {
      void request.toArray().then((parts) => {
        heard.push({ login: request.headers.authorization, body: parts.join('') });
        response.end('hello');
      });
    }).listen(0, '127.0.0.1');
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, 'listening');
    return { heard, port: (server.address() as AddressInfo).port };
  }

  test("a job runs from end to end, and its task gets the proxy and the PC's authorities but no password", async () => {
    useProxy(squid.url);
    vi.stubEnv('SSL_CERT_FILE', squid.certificateFile);
    const site = await startSite();
    const serveArgs = ['--webhook', `https://bot:p%40ss@grid.test:${site.port}/hook`];
    const grid = await startGrid({ policy: testPolicy({ network: true }), serveArgs });
    // Only the agent sees the office's authority among the machine's own.
    const bind = ['--dev-bind', '/', '/', '--tmpfs', '/etc/ssl/certs', '--ro-bind', squid.certificateFile];
    const under = ['bwrap', '--die-with-parent', ...bind, '/etc/ssl/certs/ca-certificates.crt'];
    const agent = await grid.startAgent({ link: at('grid.test', await grid.createLink({ role: 'agent' })), under });

    grid.write(
      'task.ts',
      `export default async () => [await (await fetch('https://open.test:${site.port}')).text(), JSON.stringify(process.env)];`,
    );
    const env = { IDLEGRID_LINK: at('grid.test', grid.link) };
    const run = await grid.run('run task.ts --range 1..1 --network --name nightly --output -'.split(' '), { env });
    expect(run).toMatchObject({ status: 0, stdout: expect.stringContaining('hello') });
    expect(run.stdout).toContain(squid.address);
    expect(run.stdout + run.stderr + agent.stderr + grid.coordinator.stderr).not.toContain('hunter');

    await expect.poll(() => site.heard.at(-1)?.login).toBe(`Basic ${btoa('bot:p@ss')}`);
    expect(JSON.parse(site.heard.at(-1)!.body).text).toMatch(/`nightly`.* is done: 1 result /);
  });

  test('each way in which it stands in the way has its own message', async () => {
    useProxy(squid.url);
    const site = await startSite();
    const grid = await startGrid({ serveArgs: ['--webhook', `https://grid.test:${site.port}/secret-path`] });
    const ask = async (address: string, proxy: string) => {
      useProxy(proxy);
      const endpoint = new Endpoint({ ...parseLink(grid.link), addresses: [address] });
      onTestFinished(() => endpoint.close());
      return endpoint.call('listAgents', {}).catch((error) => error.message);
    };
    const [known, nowhere] = [at('grid.test', grid.address), await freePort()];
    // Several times, because a new tunnel's handshake races with its request.
    for (let tries = 0; tries < 10; tries++) expect(await ask(known, squid.url)).toEqual([]);
    expect(await ask(known, squid.address)).toContain(`the proxy ${squid.address} wants a password`);
    expect(await ask(known, `ann:wrong@${squid.address}`)).toMatch(/^(?!.*wrong).*refuses the user and password/);
    expect(await ask(`grid.test:${nowhere}`, squid.url)).toContain('could not reach it (status 503)');
    expect(await ask(known, `127.0.0.1:${nowhere}`)).toMatch(/the proxy .* did not connect .*ECONNREFUSED/);
    expect(await ask(at('denied.test', grid.address), squid.url)).toMatch(/refuses the connection.*CONNECT.*NO_PROXY/);
    expect(await ask(at('open.test', grid.address), squid.inspecting)).toContain(
      `${squid.inspecting} is intercepting TLS`,
    );
    const trusting = new Endpoint(parseLink(at('open.test', grid.link)));
    onTestFinished(() => trusting.close());
    useProxy(squid.address);
    await trusting.call('listAgents', {});
    useProxy(squid.inspecting);
    const [, onNewConnection] = await Promise.allSettled([1, 2].map(() => trusting.call('listAgents', {})));
    expect(onNewConnection).toMatchObject({ reason: { message: expect.stringContaining('is intercepting TLS') } });
    expect(await ask(grid.address, `127.0.0.1:${nowhere}`), 'this machine is reached directly').toEqual([]);

    const { client } = await connect(grid, 'export const same = (n) => n;');
    await client.submit(group());
    await grid.coordinator.says(/webhook will be tried again: its certificate is not trusted/);
    expect(grid.coordinator.stderr).not.toContain('secret-path');
    expect(site.heard).toEqual([]);
  });

  test('closing ends a call that waits for a silent proxy', async () => {
    const silent = createTcpServer().listen(0, '127.0.0.1');
    onTestFinished(() => void silent.close());
    await once(silent, 'listening');
    useProxy(`127.0.0.1:${(silent.address() as AddressInfo).port}`);
    const endpoint = new Endpoint({ addresses: ['grid.test:7443'], pin: '', token: '' });
    const call = endpoint.call('listAgents', {});
    const [socket] = await once(silent, 'connection');
    endpoint.close();
    await expect(call).rejects.toThrow(/the proxy .* gave no answer/);
    await once(socket.resume(), 'close');
  });
});
