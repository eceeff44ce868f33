import { setTimeout as sleep } from 'node:timers/promises';
import { backOffMs } from '@idlegrid/basics';
import { type Endpoint } from '@idlegrid/endpoint';
import { agentSocketPath, Unreachable } from '@idlegrid/protocol';
import type { Transport } from './core/connection.ts';
import type { Supplies } from './supervisor/supervised.ts';

/** How long the last frames of a closing connection get to leave. */
const lingerMs = 500;

export function socketTransport(endpoint: Endpoint): Transport {
  return async (listener) => {
    const socket = await endpoint.openSocket(
      agentSocketPath,
      () => listener.onBytes(),
      () => listener.heartbeatMs(),
    );
    socket.on('message', (frame: Buffer) => listener.onFrame(frame));
    socket.on('close', () => listener.onClose());
    return {
      send: (frame) => socket.send(frame),
      close() {
        socket.close();
        setTimeout(() => socket.terminate(), lingerMs).unref();
      },
    };
  };
}

/** Its calls carry on through an outage, until their signal fires. */
export function patientCall(endpoint: Endpoint): Endpoint['call'] {
  return async (name, input, signal) => {
    for (let failures = 0; ; failures++) {
      try {
        return await endpoint.call(name, input, signal);
      } catch (error) {
        if (!(error instanceof Unreachable)) throw error;
        await sleep(backOffMs(failures), undefined, { signal });
      }
    }
  };
}

export function fetchers(call: Endpoint['call']): Pick<Supplies, 'fetchPart' | 'fetchToolkitPart' | 'fetchOutcomes'> {
  return {
    fetchPart: (hash, number, signal) => call('getBlobPart', { hash, number }, signal),
    fetchToolkitPart: (hash, number, signal) => call('getToolkitPart', { hash, number }, signal),
    fetchOutcomes: (id, from, signal) => call('getOutcomes', { id, from }, signal),
  };
}
