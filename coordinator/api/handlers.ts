import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Body, Params, Reply, RouteName } from '@idlegrid/protocol';
import type { Chores } from '../background/chores.ts';
import type { ChildClient } from '../files/child-client.ts';
import type { FileFolder } from '../files/folder.ts';
import type { PlacesFor } from '../files/open-folders.ts';
import type { DiskSurvey, Overviews } from '../views/index.ts';
import type { Writer } from '../writer/index.ts';
import type { Access, Identity } from './access.ts';
import type { Reach } from './reach.ts';
import type { UploadFolder } from './routes/input-file.ts';
import type { Watchers } from './watchers.ts';

/** What handlers work with. */
export interface Services {
  writer: Writer;
  chores: Chores;
  files: FileFolder;
  watchers: Watchers;
  disk: DiskSurvey;
  overviews: Overviews;
  uploadFolder: UploadFolder;
  authorityPem: string;
  linkFor: (secret: string) => string;
  /** The command line, for the work that a child process does as a client. */
  childClient: ChildClient;
  placesFor: PlacesFor;
}

/** A request that has passed its route's checks. */
export interface Call<Name extends RouteName> extends Services, Reach {
  access: Access;
  /** For what lies outside a route's schemas, such as headers. */
  request: IncomingMessage;
  response: ServerResponse;
  caller: Identity;
  params: Params<Name>;
  body: Body<Name>;
}

type Answer<Name extends RouteName> =
  Reply<Name> extends undefined ? unknown : Reply<Name> extends Buffer ? Buffer | AsyncIterable<Buffer> : Reply<Name>;

export type Handlers<Names extends RouteName = RouteName> = {
  [Name in Names]: (call: Call<Name>) => Answer<Name> | Promise<Answer<Name>>;
};
