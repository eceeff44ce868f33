// All that runs on an open store: the scheduler, its chores, and the API in front of them.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { getRequestListener } from '@hono/node-server';
import { Access } from './api/access.ts';
import { createApp } from './api/http.ts';
import { upgradeHandler } from './api/sockets.ts';
import { Watchers } from './api/watchers.ts';
import { Chores } from './chores.ts';
import type { ChildClient } from './child-client.ts';
import { feedMaps } from './feeding.ts';
import type { Surroundings } from './scheduler/grid.ts';
import { Scheduler } from './scheduler/scheduler.ts';
import type { Store } from './store/store.ts';
import { callWebhook, type WebhookOptions } from './webhook.ts';

export interface ServiceOptions {
  linkFor: (secret: string) => string;
  childClient: ChildClient;
  openFolders: string[];
  webhook: WebhookOptions | undefined;
}

export interface RunningServices extends AsyncDisposable {
  scheduler: Scheduler;
  onRequest: (request: IncomingMessage, response: ServerResponse) => void;
  onUpgrade: (request: IncomingMessage, stream: Duplex, head: Buffer) => void;
}

export async function startServices(
  store: Store,
  surroundings: Surroundings,
  options: ServiceOptions,
): Promise<RunningServices> {
  const { linkFor, childClient, openFolders, webhook } = options;
  await using parts = new AsyncDisposableStack();
  const scheduler = new Scheduler(store, surroundings);
  const access = new Access(scheduler);
  const chores = new Chores(scheduler);
  const services = { scheduler, chores, watchers: new Watchers(scheduler), linkFor, childClient, openFolders };
  parts.defer(() => chores.stop());
  parts.defer(() => scheduler.stop());
  parts.defer(() => services.watchers.dismiss());
  parts.defer(feedMaps(scheduler, { openFolders, client: childClient, access }));
  if (webhook) parts.defer(callWebhook(scheduler, webhook));
  await scheduler.start();

  const serve = getRequestListener(createApp(services, access).fetch);
  const running = parts.move();
  return {
    scheduler,
    onRequest: (request, response) => void serve(request, response),
    onUpgrade: upgradeHandler(services, access),
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}
