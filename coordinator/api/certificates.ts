// Which certificate a connection gets. Holders of a link ask by name for the grid's own; everyone else, such as
// a browser, gets the admin's where there is one. So neither can cut an agent off by changing.
import { readFile } from 'node:fs/promises';
import type { Server } from 'node:https';
import { createSecureContext, type SecureContext } from 'node:tls';
import { every, GridError, messageOf, sha256 } from '@idlegrid/basics';
import { pinnedServerName } from '@idlegrid/protocol';
import { readSetting, writeSetting } from '../store/settings.ts';
import type { Database } from '../store/store.ts';
import type { Surroundings } from '../writer/index.ts';
import type { Authority, Credentials } from './authority.ts';

export interface CertificateFiles {
  certFile: string;
  keyFile: string;
}

const checkEveryMs = 60_000;
const dayMs = 86_400_000;
/** Two thirds of its life. */
const renewAfterMs = 200 * dayMs;

interface Issued {
  issuedAt: number;
  credentials: Credentials;
}

/** One from the future was issued while the clock was wrong. */
function isFresh({ issuedAt }: Issued, now: number): boolean {
  return now > issuedAt - dayMs && now < issuedAt + renewAfterMs;
}

export class Certificates {
  readonly #authority: Authority;
  readonly #database: Database;
  readonly #hosts: string[];
  readonly #files: CertificateFiles | undefined;
  #own: (Issued & { context: SecureContext }) | undefined;

  constructor(authority: Authority, database: Database, hosts: string[], files: CertificateFiles | undefined) {
    this.#authority = authority;
    this.#database = database;
    this.#hosts = hosts;
    this.#files = files;
  }

  readonly SNICallback = (name: string, choose: (error: null, context?: SecureContext) => void): void =>
    choose(null, name === pinnedServerName ? this.#own?.context : undefined);

  /** Renews the grid's certificate where that is due, and reads the admin's again. Gives the one for everyone else. */
  async refresh(now: number): Promise<Credentials> {
    if (!this.#own || !isFresh(this.#own, now)) {
      const issued = await this.#findOrIssue(now);
      this.#own = { ...issued, context: createSecureContext(issued.credentials) };
    }
    return this.#files ? readCredentials(this.#files) : this.#own.credentials;
  }

  /** Open connections are not disturbed. Returns the function that stops it. */
  keepFresh(server: Server, { clock, log }: Surroundings): () => void {
    return every(clock, checkEveryMs, () => {
      this.refresh(clock.epochMs())
        .then((credentials) => server.setSecureContext(credentials))
        .catch((error: unknown) => log.error(`keeping the old certificate: ${messageOf(error)}`));
    });
  }

  /** A browser's "proceed anyway" is for one certificate, so it outlasts restarts and is shared with standbys. */
  #findOrIssue(now: number): Promise<Issued> {
    const key = `certificate ${sha256(this.#hosts.toSorted().join())}`;
    return this.#database.setUp(async (transaction) => {
      const stored = JSON.parse((await readSetting(transaction, key)) ?? 'null') as Issued | null;
      if (stored && isFresh(stored, now)) return stored;
      const issued = { issuedAt: now, credentials: await this.#authority.issue(this.#hosts, now) };
      await writeSetting(transaction, key, JSON.stringify(issued));
      return issued;
    });
  }
}

async function readCredentials({ certFile, keyFile }: CertificateFiles): Promise<Credentials> {
  try {
    const credentials = { cert: await readFile(certFile, 'utf8'), key: await readFile(keyFile, 'utf8') };
    createSecureContext(credentials);
    return credentials;
  } catch (error) {
    throw new GridError(
      `Cannot use ${certFile} with ${keyFile} (${messageOf(error)}). Give a PEM certificate and its unencrypted key.`,
    );
  }
}
