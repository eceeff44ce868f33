import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { newId, systemClock } from '@idlegrid/basics';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { openSqlite } from '../store/sqlite.ts';
import { Writer } from '../writer/index.ts';
import { Watchers } from './watchers.ts';

test('a watcher is made to ask again after a reload, which may have swallowed the end of its job', async () => {
  const store = await openSqlite(':memory:');
  const log = pino({ enabled: false });
  const surroundings = { clock: systemClock, newId, random: Math.random, log, local: false };
  const writer = new Writer(store, { ...surroundings, diskShortage: () => undefined });
  const watchers = new Watchers(writer);
  await writer.start();
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  onTestFinished(async () => {
    server.close();
    await writer.stop();
    await store.close();
  });
  const token = { id: newId(), name: 'admin', pools: [], many: false, createdAt: 0, expiresAt: null };
  server.on('connection', (socket) => watchers.accept(socket, { ...token, role: 'admin', state: 'valid' }));
  await once(server, 'listening');
  const client = new WebSocket(`ws://127.0.0.1:${(server.address() as AddressInfo).port}`);
  await once(client, 'open');

  await expect(writer.apply(() => Promise.reject(new Error('a failed read')))).rejects.toThrow('a failed read');
  await expect.poll(() => client.readyState).toBe(WebSocket.CLOSED);
});
