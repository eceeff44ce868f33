import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { WebSocket } from 'ws';
import { api, type Body, type Params, type Reply, type Route, type RouteName } from './api.ts';
import { messageOf, Refusal, Unreachable } from './errors.ts';
import { limits, timing } from './limits.ts';
import { parseAddress, type Link } from './link.ts';
import { fetchAuthority, pinnedServerName } from './trust.ts';
import { protocolHeader, protocolVersion } from './version.ts';

type Input<Name extends RouteName> = (Params<Name> extends undefined ? unknown : Params<Name>) &
  (Body<Name> extends undefined ? unknown : { body: Body<Name> });

const handshakeMs = 4000;

/** The coordinator, as a link reaches it. Each call tries the link's addresses once; retrying is the caller's choice. */
export class Endpoint {
  readonly #link: Link;
  readonly #closed = new AbortController();
  #pool: Agent | undefined;
  /** The address that last answered comes first. */
  #addresses: string[];

  constructor(link: Link) {
    this.#link = link;
    this.#addresses = link.addresses;
  }

  /** Takes the route's parameters, and its body as `body`. Throws Refusal or Unreachable. */
  async call<Name extends RouteName>(name: Name, input: Input<Name>): Promise<Reply<Name>> {
    const route: Route = api[name];
    const { body, ...params } = input as Record<string, unknown>;
    const payload = Buffer.isBuffer(body) || body === undefined ? body : JSON.stringify(body);
    const reply = await this.#reach(async (address, agent) => {
      const headers = {
        ...this.#headers,
        'content-type': route.body === 'bytes' ? 'application/octet-stream' : 'application/json',
      };
      const outgoing = request(`https://${address}${pathOf(route, params)}`, { method: route.method, agent, headers });
      outgoing.setTimeout(timing.silenceMs, () => outgoing.destroy(new Error('it went silent')));
      outgoing.on('error', () => {}); // An error after the response has begun also ends the reading of it.
      const [response] = await once(outgoing.end(payload), 'response');
      return readReply(response as IncomingMessage);
    });
    if (route.reply === 'bytes') return reply as Reply<Name>;
    return route.reply?.parse(JSON.parse(reply.toString())) as Reply<Name>;
  }

  /** Opens a WebSocket. `onBytes` hears all that arrives, so that a long frame on a slow line is not taken for silence. */
  openSocket(path: string, onBytes: () => void): Promise<WebSocket> {
    return this.#reach(
      (address, agent) =>
        new Promise((resolve, reject) => {
          const options = { agent, headers: this.#headers, maxPayload: limits.frameBytes, perMessageDeflate: false };
          const socket = new WebSocket(`wss://${address}${path}`, { ...options, handshakeTimeout: timing.silenceMs });
          socket.on('error', reject);
          socket.on('upgrade', (response) => socket.once('open', () => response.socket.on('data', onBytes)));
          socket.on('open', () => resolve(socket));
          socket.on('unexpected-response', (_request, response) => {
            void readReply(response)
              .then(reject, reject)
              .finally(() => socket.terminate());
          });
        }),
    );
  }

  /** Ends the calls under way. Open sockets are their owners' to close. */
  close(): void {
    this.#closed.abort();
    this.#pool?.destroy();
  }

  get #headers(): Record<string, string> {
    return { authorization: `Bearer ${this.#link.token}`, [protocolHeader]: String(protocolVersion) };
  }

  async #reach<T>(attempt: (address: string, pool: Agent) => Promise<T>): Promise<T> {
    const problems: string[] = [];
    for (const address of this.#addresses) {
      try {
        const answer = await attempt(address, await this.#trustedPool(address));
        this.#addresses = [...new Set([address, ...this.#addresses])];
        return answer;
      } catch (error) {
        if (error instanceof Refusal && error.status !== 503) throw error;
        problems.push(`${address}: ${explain(error)}`);
      }
    }
    throw new Unreachable(`Cannot reach the coordinator (${problems.join('; ')}).`);
  }

  async #trustedPool(address: string): Promise<Agent> {
    this.#closed.signal.throwIfAborted();
    if (this.#pool) return this.#pool;
    const signal = AbortSignal.any([this.#closed.signal, AbortSignal.timeout(handshakeMs)]);
    const ca = await fetchAuthority(parseAddress(address), this.#link.pin, signal);
    return (this.#pool ??= new Agent({ ca, servername: pinnedServerName, keepAlive: true, timeout: handshakeMs }));
  }
}

function pathOf(route: Route, params: Record<string, unknown>): string {
  const query = new URLSearchParams();
  let path = route.path;
  for (const [name, value] of Object.entries(params)) {
    if (typeof value !== 'string' && typeof value !== 'number') continue;
    if (path.includes(`:${name}`)) path = path.replace(`:${name}`, () => encodeURIComponent(value));
    else query.set(name, String(value));
  }
  return query.size > 0 ? `${path}?${query.toString()}` : path;
}

async function readReply(response: IncomingMessage): Promise<Buffer> {
  const reply = Buffer.concat(await response.toArray());
  const status = response.statusCode!;
  if (status < 300) return reply;
  throw new Refusal(status, (JSON.parse(reply.toString()) as { error: string }).error);
}

const explanations: Record<string, string> = {
  ECONNREFUSED: 'nothing listens there. Is "idlegrid serve" running?',
  ENOTFOUND: 'that name is unknown here',
  ABORT_ERR: 'no answer. Is a firewall in the way?',
  CERT_HAS_EXPIRED: "its certificate has expired, or this PC's clock is ahead",
  CERT_NOT_YET_VALID: "its certificate is not valid yet, so this PC's clock is probably behind",
};

function explain(error: unknown): string {
  return explanations[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
}
