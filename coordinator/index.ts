// Puts the coordinator together: the store, the scheduler on it, and the API in front of both.
import { chmod, mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import {
  formatAddress,
  formatLink,
  newId,
  parseAddress,
  systemClock,
  type Address,
  type Clock,
} from '@idlegrid/protocol';
import { pino } from 'pino';
import { ensureAdminLink } from './admin-link.ts';
import { Access } from './api/access.ts';
import { guessAddresses, isEveryInterface } from './api/addresses.ts';
import { Authority } from './api/authority.ts';
import { Certificates, type CertificateFiles } from './api/certificates.ts';
import { createApp } from './api/http.ts';
import { listen } from './api/server.ts';
import { upgradeHandler } from './api/sockets.ts';
import { Watchers } from './api/watchers.ts';
import { Chores } from './chores.ts';
import { feedMaps } from './feeding.ts';
import { Scheduler } from './scheduler/scheduler.ts';
import { lockFolder } from './store/folder-lock.ts';
import { openSqlite } from './store/sqlite.ts';

export interface CoordinatorOptions {
  dataDir: string;
  listen: Address;
  /** The addresses to put in links. */
  advertise?: string[];
  tls?: CertificateFiles;
  /** Folders whose files jobs may name as their input. */
  openFolders?: string[];
  /** The command that uploads such a file. */
  feeder?: string[];
  quiet?: boolean;
  /** The private grid of one user's own machine. */
  local?: boolean;
  clock?: Clock;
}

export interface Coordinator {
  addresses: string[];
  adminLink: string;
  adminLinkFile: string;
  close(): Promise<void>;
}

export async function startCoordinator(options: CoordinatorOptions): Promise<Coordinator> {
  const { dataDir, clock = systemClock, local = false } = options;
  const level = local || options.quiet ? 'error' : 'info';
  const log = pino(
    { level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (name) => ({ level: name }) } },
    process.stderr,
  );
  const surroundings = { clock, newId, log, local };
  await using parts = new AsyncDisposableStack();

  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  await chmod(dataDir, 0o700);
  parts.defer(lockFolder(dataDir));
  const store = await openSqlite(join(dataDir, 'idlegrid.db'));
  parts.defer(() => store.close());

  const authority = await Authority.open(store, clock.epochMs());
  const hosts = (options.advertise ?? guessAddresses(options.listen)).map((address) => parseAddress(address).host);
  const certificates = new Certificates(authority, hosts, options.tls);
  const scheduler = new Scheduler(store, surroundings);
  const access = new Access(scheduler);
  const chores = new Chores(scheduler);
  parts.defer(() => chores.stop());
  parts.defer(() => scheduler.stop());

  const listener = await listen(options.listen, certificates, clock.epochMs());
  parts.defer(() => listener.close());
  parts.defer(certificates.keepFresh(listener.server, surroundings));
  const bound = { host: options.listen.host, port: listener.port };
  const addresses = options.advertise ?? guessAddresses(bound);
  const linkFor = (token: string): string => formatLink({ addresses, pin: authority.pin, token });
  const services = { scheduler, chores, watchers: new Watchers(scheduler), linkFor };
  const serve = getRequestListener(createApp(services, access).fetch, { overrideGlobalObjects: true });
  listener.server.on('request', (request, response) => void serve(request, response));
  listener.server.on('upgrade', upgradeHandler(services, access));

  const ownAddress = formatAddress(isEveryInterface(bound.host) ? { ...bound, host: '127.0.0.1' } : bound);
  const lendLink = (job: string): { link: string; takeBack: () => void } => {
    const { secret, takeBack } = access.lendToFeeder(job);
    return { link: formatLink({ addresses: [ownAddress], pin: authority.pin, token: secret }), takeBack };
  };
  const openFolders = (options.openFolders ?? []).map((folder) => resolve(folder));
  parts.defer(feedMaps(scheduler, { openFolders, command: options.feeder, lendLink }));
  await scheduler.start();

  const adminLinkFile = join(dataDir, 'admin.link');
  const adminLink = await ensureAdminLink(store, adminLinkFile, linkFor, clock.epochMs());
  log.info({ addresses }, 'serving');
  const running = parts.move();
  return { addresses, adminLink, adminLinkFile, close: () => running.disposeAsync() };
}
