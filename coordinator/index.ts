// Puts the coordinator together: the store, the writer on it, and the API in front of both.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { newId, systemClock, type Clock } from '@idlegrid/basics';
import { formatAddress, formatLink, parseAddress, type Address, type JobOptions } from '@idlegrid/protocol';
import { pino } from 'pino';
import { ensureAdminToken, saveAdminLink } from './startup/admin-link.ts';
import { guessAddresses, isEveryInterface } from './api/addresses.ts';
import { Authority } from './api/authority.ts';
import { Certificates, type CertificateFiles } from './api/certificates.ts';
import { Gate } from './api/gate.ts';
import { listen } from './api/server.ts';
import { clearScratch, scratchPrefixFor } from './files/child-client.ts';
import { FileFolder } from './files/folder.ts';
import { openPlaces, type Openings } from './files/open-folders.ts';
import type { FolderPlace } from './files/ownership.ts';
import { claimFolder, openDatabase } from './store/data-folder.ts';
import { defaultKeepFreeDiskBytes, diskShortage } from './startup/disk-space.ts';
import { Leading } from './startup/leading.ts';
import { startServices } from './startup/services.ts';
import type { WebhookOptions } from './background/webhook/index.ts';

export { restoreBackup } from './backup/restore.ts';
export type { Opening } from './files/open-folders.ts';

export interface CoordinatorOptions extends FolderPlace, Openings {
  /** The URL of a PostgreSQL database. Without it, the grid is kept in the data folder. */
  databaseUrl?: string;
  listen: Address;
  /** The addresses to put in links. */
  advertise?: string[];
  tls?: CertificateFiles;
  /** The idlegrid command, which reads and writes the opened places, and writes the dashboard's downloads. */
  childCommand?: string[];
  webhook?: WebhookOptions;
  /** With less than this free on SQLite's disk, new jobs are refused, and on that of the files, new files. PostgreSQL's disk cannot be seen from here. */
  keepFreeDiskBytes?: number;
  /** For the jobs that set no `retain`. Without it, they are kept. */
  retain?: JobOptions['retain'];
  quiet?: boolean;
  /** The private grid of one user's own machine. */
  local?: boolean;
  /** Its folder is deleted when it ends, so no commit need survive a power cut. */
  isTemporary?: boolean;
  clock?: Clock;
}

export interface Coordinator {
  addresses: string[];
  adminLink: string;
  adminLinkFile: string;
  /** Whether it found another coordinator leading. */
  startedAsStandby: boolean;
  close(): Promise<void>;
}

export async function startCoordinator(options: CoordinatorOptions): Promise<Coordinator> {
  const { dataDir, databaseUrl, clock = systemClock, local = false } = options;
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
    retain: options.retain,
    diskShortage: () => (databaseUrl ? undefined : diskShortage(dataDir, keepFreeDiskBytes)),
  };
  const placesFor = openPlaces(options);
  await using parts = new AsyncDisposableStack();

  parts.defer(await claimFolder(dataDir, { local }));
  const database = await openDatabase(dataDir, databaseUrl, options);
  parts.defer(() => database.close());
  const adminLinkFile = join(dataDir, 'admin.link');
  const { authority, adminSecret } = await database.setUp(async (transaction) => ({
    authority: await Authority.open(transaction, clock.epochMs()),
    adminSecret: await ensureAdminToken(transaction, adminLinkFile, clock.epochMs()),
  }));

  const files = await FileFolder.open(options, {
    grid: authority.pin,
    keepFreeBytes: keepFreeDiskBytes,
    clock,
    log,
  });
  await files.warnIfForeign(database);
  const hosts = (options.advertise ?? guessAddresses(options.listen)).map((address) => parseAddress(address).host);
  const certificates = new Certificates(authority, database, hosts, options.tls);
  const listener = await listen(options.listen, certificates, clock.epochMs());
  parts.defer(() => listener.close());
  const gate = new Gate(listener);
  parts.defer(certificates.keepFresh(listener.server, surroundings));
  const bound = { host: options.listen.host, port: listener.port };
  const addresses = options.advertise ?? guessAddresses(bound);
  const linkFor = (token: string): string => formatLink({ addresses, pin: authority.pin, token });
  const ownAddress = formatAddress(isEveryInterface(bound.host) ? { ...bound, host: '127.0.0.1' } : bound);
  const childClient = {
    command: options.childCommand,
    linkFor: (token: string) => formatLink({ addresses: [ownAddress], pin: authority.pin, token }),
    scratchPrefix: scratchPrefixFor(dataDir),
  };
  if (!local)
    await clearScratch(childClient).catch((error: unknown) =>
      log.warn({ err: error }, 'cannot remove old temporary folders'),
    );
  const uploadFolder = { path: join(dataDir, 'uploads.partial'), keepFreeBytes: keepFreeDiskBytes };
  await rm(uploadFolder.path, { recursive: true, force: true }).catch((error: unknown) =>
    log.warn({ err: error }, 'cannot remove old uploads'),
  );
  const serviceOptions = {
    uploadFolder,
    authorityPem: authority.pem,
    linkFor,
    childClient,
    placesFor,
    files,
    webhook: options.webhook,
  };
  const leading = parts.use(
    new Leading({ database, gate, log, serve: (store) => startServices(store, surroundings, serviceOptions) }),
  );
  log.info({ addresses, port: listener.port }, 'listening');
  const startedAsStandby = !(await leading.start());

  const adminLink = linkFor(adminSecret);
  await saveAdminLink(adminLinkFile, adminLink);
  const running = parts.move();
  return { addresses, adminLink, adminLinkFile, startedAsStandby, close: () => running.disposeAsync() };
}
