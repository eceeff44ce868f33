// The coordinator as a service. On Windows this needs an elevated terminal.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { Endpoint } from '@idlegrid/endpoint';
import { parseLink } from '@idlegrid/protocol';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { installForWindows } from './npm-package.ts';
import { Pc } from './pc.ts';

const [programs, data] = ['C:\\Program Files\\Idlegrid Coordinator', 'C:\\Idlegrid data é'];
const address = '127.0.0.1:17443';

let pc, project;
beforeAll(async () => {
  pc = await Pc.boot();
  await pc.bePatientWithServices();
  project = await installForWindows();
  cpSync(project.dir, pc.hostPath(programs), { recursive: true });
});
afterAll(() => pc?.shutDown());

const installed = (path) => join(programs, relative(project.dir, path)).replaceAll('/', '\\');
const service = (...args) => pc.attempt(installed(project.node), [installed(project.idlegrid), 'service', ...args]);
const registered = () => pc.attempt('reg', ['query', 'HKLM\\SYSTEM\\CurrentControlSet\\Services\\IdlegridCoordinator']);

test('it is refused from an open folder, and a start that fails says why and leaves no service', async () => {
  const args = ['service', 'install', '--data', data, '--listen', address];
  const elsewhere = await pc.attempt(pc.path(project.node), [pc.path(project.idlegrid), ...args]);
  expect(elsewhere.output).toContain('is not under Program Files');
  expect((await service('install', '--data', 'grid')).output).toContain('needs a full path for --data');
  const failed = await service(...args.slice(1), '--tls-cert', 'C:\\cert.pem');
  expect([failed.status, failed.output]).toEqual([
    1,
    expect.stringContaining('Give --tls-cert and --tls-key together'),
  ]);
  expect((await registered()).status).toBe(1);
});

test('it serves, keeps secrets out of the registry, and leaves its data when it is removed', async () => {
  const webhook = 'http://127.0.0.1:9/secret';
  const { status, output } = await service('install', '--data', data, '--listen', address, '--webhook', webhook);
  expect(status, output).toBe(0);
  const { output: settings } = await registered();
  expect(settings).toContain('NT SERVICE\\IdlegridCoordinator');
  expect(settings).not.toContain('secret');
  const endpoint = new Endpoint(parseLink(readFileSync(pc.hostPath(`${data}\\admin.link`), 'utf8')));
  expect(await endpoint.call('listAgents', {})).toEqual([]);

  expect((await service('remove')).output).toContain('removed');
  await expect(endpoint.call('listAgents', {})).rejects.toThrow();
  endpoint.close();
  expect((await registered()).status).toBe(1);
  expect(existsSync(pc.hostPath(`${data}\\idlegrid.db`))).toBe(true);
});
