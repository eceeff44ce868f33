import { createSocket } from 'node:dgram';
import { networkInterfaces } from 'node:os';
import { messageOf } from '@idlegrid/basics';
import type { Lan } from './core/waking.ts';
import type { Log } from './platform/platform.ts';

const mostInterfaces = 16;
/** What a tunnel has in place of a hardware address. */
const noMac = '00:00:00:00:00:00';

export function realLan(log: Log): Lan {
  return {
    interfaces() {
      try {
        return Object.values(networkInterfaces())
          .flatMap((addresses) => addresses ?? [])
          .filter(({ family, internal, mac }) => family === 'IPv4' && !internal && mac !== noMac)
          .flatMap(({ mac, cidr }) => (cidr ? [{ mac, cidr }] : []))
          .slice(0, mostInterfaces);
      } catch (error) {
        log(`Cannot list the network interfaces: ${messageOf(error)}`);
        return [];
      }
    },
    broadcast(packet, from, to, port) {
      const socket = createSocket('udp4');
      const finish = (error: Error | null): void => {
        if (error) log(`Cannot send a wake-on-LAN packet: ${error.message}`);
        socket.close();
      };
      socket.once('error', finish).bind(0, from, () => {
        socket.setBroadcast(true);
        socket.send(packet, port, to, finish);
      });
    },
  };
}
