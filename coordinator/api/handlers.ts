import type { Body, Params, Reply, RouteName } from '@idlegrid/protocol';
import type { Chores } from '../chores.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import type { Identity } from './access.ts';
import type { Watchers } from './watchers.ts';

/** What handlers work with. */
export interface Services {
  scheduler: Scheduler;
  chores: Chores;
  watchers: Watchers;
  linkFor: (secret: string) => string;
}

/** A request that has passed its route's checks. */
export interface Call<Name extends RouteName> extends Services {
  caller: Identity;
  params: Params<Name>;
  body: Body<Name>;
}

type Answer<Name extends RouteName> =
  Reply<Name> extends undefined ? unknown : Reply<Name> extends Buffer ? Buffer | AsyncIterable<Buffer> : Reply<Name>;

export type Handlers<Names extends RouteName = RouteName> = {
  [Name in Names]: (call: Call<Name>) => Answer<Name> | Promise<Answer<Name>>;
};
