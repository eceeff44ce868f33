import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Body, Params, Reply, RouteName } from '@idlegrid/protocol';
import type { Chores } from '../chores.ts';
import type { ChildClient } from '../child-client.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import type { Grid } from '../scheduler/grid.ts';
import { signatureOf } from '../store/tokens.ts';
import { tokenOf, type Access, type Identity } from './access.ts';
import type { Watchers } from './watchers.ts';

/** What handlers work with. */
export interface Services {
  scheduler: Scheduler;
  chores: Chores;
  watchers: Watchers;
  linkFor: (secret: string) => string;
  /** The command line, for the work that a child process does as a client. */
  childClient: ChildClient;
  openFolders: string[];
}

/** A request that has passed its route's checks. */
export interface Call<Name extends RouteName> extends Services {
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

/** Carries out a person's order, and commits its line in the audit log with it. */
export function order<T>(
  { scheduler, caller }: { scheduler: Scheduler; caller: Identity },
  action: string,
  detail: string | ((result: T) => string),
  handler: (grid: Grid) => T | Promise<T>,
): Promise<T> {
  return scheduler.applyAfterCommit(async (grid) => {
    const result = await handler(grid);
    grid.audit(signatureOf(tokenOf(caller)), action, typeof detail === 'string' ? detail : detail(result));
    return result;
  });
}
