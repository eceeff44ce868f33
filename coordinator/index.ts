// Puts the coordinator together: the store, the scheduler on it, and the API in front of both.
import { chmod, mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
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
import { guessAddresses, isEveryInterface } from './api/addresses.ts';
import { Authority } from './api/authority.ts';
import { Certificates, type CertificateFiles } from './api/certificates.ts';
import { listen } from './api/server.ts';
import { defaultKeepFreeDiskBytes, diskShortage } from './disk-space.ts';
import { startServices } from './services.ts';
import { lockFolder } from './store/folder-lock.ts';
import { openSqlite } from './store/sqlite.ts';
import type { WebhookOptions } from './webhook.ts';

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
  webhook?: WebhookOptions;
  /** With less than this free on the database's disk, new jobs are refused. */
  keepFreeDiskBytes?: number;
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
  const { keepFreeDiskBytes = local ? 0 : defaultKeepFreeDiskBytes } = options;
  const surroundings = {
    clock,
    newId,
    random: Math.random,
    log,
    local,
    diskShortage: () => diskShortage(dataDir, keepFreeDiskBytes),
  };
  await using parts = new AsyncDisposableStack();

  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  await chmod(dataDir, 0o700);
  parts.defer(lockFolder(dataDir));
  const store = await openSqlite(join(dataDir, 'idlegrid.db'));
  parts.defer(() => store.close());

  const authority = await Authority.open(store, clock.epochMs());
  const hosts = (options.advertise ?? guessAddresses(options.listen)).map((address) => parseAddress(address).host);
  const certificates = new Certificates(authority, hosts, options.tls);
  const listener = await listen(options.listen, certificates, clock.epochMs());
  parts.defer(() => listener.close());
  parts.defer(certificates.keepFresh(listener.server, surroundings));
  const bound = { host: options.listen.host, port: listener.port };
  const addresses = options.advertise ?? guessAddresses(bound);
  const linkFor = (token: string): string => formatLink({ addresses, pin: authority.pin, token });
  const ownAddress = formatAddress(isEveryInterface(bound.host) ? { ...bound, host: '127.0.0.1' } : bound);
  const childClient = {
    feeder: options.feeder,
    linkFor: (token: string) => formatLink({ addresses: [ownAddress], pin: authority.pin, token }),
  };
  const openFolders = (options.openFolders ?? []).map((folder) => resolve(folder));
  const services = parts.use(
    await startServices(store, surroundings, { linkFor, childClient, openFolders, webhook: options.webhook }),
  );
  listener.server.on('request', services.onRequest).on('upgrade', services.onUpgrade);

  const adminLinkFile = join(dataDir, 'admin.link');
  const adminLink = await ensureAdminLink(store, adminLinkFile, linkFor, clock.epochMs());
  log.info({ addresses }, 'serving');
  const running = parts.move();
  return { addresses, adminLink, adminLinkFile, close: () => running.disposeAsync() };
}
