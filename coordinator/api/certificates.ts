// Which certificate a connection gets. Holders of a link ask by name for the grid's own; everyone else, such as
// a browser, gets the admin's where there is one. So neither can cut an agent off by changing.
import { readFile } from 'node:fs/promises';
import type { Server } from 'node:https';
import { createSecureContext, type SecureContext } from 'node:tls';
import { every, GridError, messageOf, pinnedServerName } from '@idlegrid/protocol';
import type { Surroundings } from '../scheduler/grid.ts';
import type { Authority, Credentials } from './authority.ts';

export interface CertificateFiles {
  certFile: string;
  keyFile: string;
}

const checkEveryMs = 60_000;
const renewAfterMs = 86_400_000;

export class Certificates {
  readonly #authority: Authority;
  readonly #hosts: string[];
  readonly #files: CertificateFiles | undefined;
  #own: { issuedAt: number; credentials: Credentials; context: SecureContext } | undefined;

  constructor(authority: Authority, hosts: string[], files: CertificateFiles | undefined) {
    this.#authority = authority;
    this.#hosts = hosts;
    this.#files = files;
  }

  readonly SNICallback = (name: string, choose: (error: null, context?: SecureContext) => void): void =>
    choose(null, name === pinnedServerName ? this.#own?.context : undefined);

  /** Renews the grid's certificate where that is due, and reads the admin's again. Gives the one for everyone else. */
  async refresh(now: number): Promise<Credentials> {
    if (!this.#own || Math.abs(now - this.#own.issuedAt) > renewAfterMs) {
      const credentials = await this.#authority.issue(this.#hosts, now);
      this.#own = { issuedAt: now, credentials, context: createSecureContext(credentials) };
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
