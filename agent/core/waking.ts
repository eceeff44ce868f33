import type { Policy } from '@idlegrid/policy';
import type { Clock } from '@idlegrid/basics';
import type { NetworkInterface } from '@idlegrid/protocol';

export interface Lan {
  interfaces(): NetworkInterface[];
  /** Sends a datagram from one of this PC's addresses. */
  broadcast(packet: Buffer, from: string, to: string, port: number): void;
}

const discardPort = 9;
const mostPerSecond = 10;

export function usesWakeOnLan(policy: Policy): boolean {
  return [policy.default, ...policy.pools.values()].some((rules) => rules.wakeOnLan);
}

/** Wakes sleeping PCs on this one's own subnets, and nowhere else. */
export class Waker {
  readonly #lan: Lan;
  readonly #clock: Clock;
  #sentAtMs: number[] = [];

  constructor(lan: Lan, clock: Clock) {
    this.#lan = lan;
    this.#clock = clock;
  }

  wake({ mac, cidr }: NetworkInterface): void {
    const nowMs = this.#clock.elapsedMs();
    this.#sentAtMs = this.#sentAtMs.filter((atMs) => nowMs - atMs < 1000);
    const to = broadcastAddress(cidr);
    const own = this.#lan.interfaces().find((each) => broadcastAddress(each.cidr) === to);
    if (!to || !own || this.#sentAtMs.length >= mostPerSecond) return;
    this.#sentAtMs.push(nowMs);
    // The magic packet: six bytes of 0xff, then the MAC address sixteen times.
    const packet = Buffer.from('ff'.repeat(6) + mac.replaceAll(':', '').repeat(16), 'hex');
    this.#lan.broadcast(packet, own.cidr.split('/')[0]!, to, discardPort);
  }
}

/** A /31 or /32 has none. */
function broadcastAddress(cidr: string): string | undefined {
  const [address, bits] = cidr.split('/') as [string, string];
  if (Number(bits) > 30) return undefined;
  const last = Buffer.from(address.split('.').map(Number));
  last.writeUInt32BE((last.readUInt32BE() | (0xffff_ffff >>> Number(bits))) >>> 0);
  return last.join('.');
}
