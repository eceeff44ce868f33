// All that runs on an open store: the writer, its chores, and the API in front of them.
import { getRequestListener } from '@hono/node-server';
import { Access } from '../api/access.ts';
import type { RunningServices } from '../api/gate.ts';
import { createApp } from '../api/http.ts';
import type { UploadFolder } from '../api/routes/input-file.ts';
import { upgradeHandler } from '../api/sockets.ts';
import { Watchers } from '../api/watchers.ts';
import { Chores } from '../background/chores.ts';
import type { ChildClient } from '../files/child-client.ts';
import { Errands } from '../files/errands.ts';
import type { PlacesFor } from '../files/open-folders.ts';
import type { FileFolder } from '../files/folder.ts';
import { FolderChores } from '../background/folder-chores.ts';
import { feedMaps } from '../background/feeding.ts';
import { saveOutputs } from '../background/saving.ts';
import type { Store } from '../store/store.ts';
import { callWebhook, type WebhookOptions } from '../background/webhook/index.ts';
import { DiskSurvey, Overviews } from '../views/index.ts';
import { Writer, type Surroundings } from '../writer/index.ts';

export interface ServiceOptions {
  linkFor: (secret: string) => string;
  childClient: ChildClient;
  placesFor: PlacesFor;
  files: FileFolder;
  uploadFolder: UploadFolder;
  authorityPem: string;
  webhook: WebhookOptions | undefined;
}

export async function startServices(
  store: Store,
  surroundings: Surroundings,
  options: ServiceOptions,
): Promise<RunningServices> {
  const { childClient, placesFor, files, webhook } = options;
  await using parts = new AsyncDisposableStack();
  const writer = new Writer(store, surroundings);
  const access = new Access(writer);
  const chores = new Chores(writer, new FolderChores(files, writer));
  const services = {
    ...options,
    writer,
    chores,
    watchers: new Watchers(writer),
    disk: new DiskSurvey(writer),
    overviews: new Overviews(writer),
  };
  parts.defer(() => chores.stop());
  parts.defer(() => writer.stop());
  parts.defer(() => services.watchers.dismiss());
  const errands = new Errands(childClient, placesFor, (role, job) => access.lendToChild(role, job));
  parts.defer(feedMaps(writer, files, errands));
  parts.defer(saveOutputs(writer, errands));
  if (webhook) parts.defer(callWebhook(writer, webhook));
  await files.follow(store);
  await writer.start();

  const serve = getRequestListener(createApp(services, access).fetch);
  const running = parts.move();
  return {
    writer,
    onRequest: (request, response) => void serve(request, response),
    onUpgrade: upgradeHandler(services, access),
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}
