// A private grid in one process: a coordinator on loopback, and its agent. It ends with the process that started it.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runAgent } from '@idlegrid/agent';
import { startCoordinator } from '@idlegrid/coordinator';
import { messageOf, tuneCollector } from '@idlegrid/basics';
import { Endpoint } from '@idlegrid/endpoint';
import { parseLink } from '@idlegrid/protocol';
import type { LocalReport, LocalSettings } from '@idlegrid/installation';

const closingMs = 10_000;

const settings = JSON.parse(process.argv[2]!) as LocalSettings;
const folder = settings.dataDir ?? mkdtempSync(join(tmpdir(), 'idlegrid-'));
if (!settings.dataDir) process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));

const stop = new AbortController();
// Nobody is left to kill this process, so it must not wait for ever on a part that will not close.
stop.signal.addEventListener('abort', () => setTimeout(() => process.exit(1), closingMs));
for (const event of ['disconnect', 'SIGINT', 'SIGTERM']) process.on(event, () => stop.abort());
if (!process.connected) stop.abort();

function report(message: LocalReport): Promise<unknown> {
  return new Promise((sent) => process.send!(message, sent));
}

async function agentLink(adminLink: string): Promise<string> {
  const endpoint = new Endpoint(parseLink(adminLink));
  const { link } = await endpoint.call('createToken', { body: { role: 'agent', pools: [], many: false } });
  endpoint.close();
  return link;
}

tuneCollector();
try {
  const coordinator = await startCoordinator({
    dataDir: join(folder, 'coordinator'),
    listen: { host: '127.0.0.1', port: 0 },
    openFolders: settings.openFolders,
    childCommand: settings.childCommand,
    local: true,
  });
  await report({ link: coordinator.adminLink });
  await runAgent({
    link: await agentLink(coordinator.adminLink),
    dataDir: join(folder, 'agent'),
    name: 'local',
    slots: settings.slots,
    local: true,
    signal: stop.signal,
    log: () => {},
    warn: (warning) => void report({ warning }),
  });
  await coordinator.close();
} catch (error) {
  await report({ error: messageOf(error) });
}
process.exit();
