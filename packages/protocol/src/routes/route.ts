import * as z from 'zod';
import type { Role } from '../reports.ts';
import { Id, Name } from '../tasks.ts';
import { Team } from '../teams.ts';

/**
 * An `agent` link can only enrol. An `enrolled` agent has its own credential, and reads what is leased to it.
 * A `feeder` and a `downloader` are the coordinator's own children, which upload or write one job's file.
 * A route for `anyone` asks for no secret.
 */
export type Caller = Role | 'enrolled' | 'feeder' | 'downloader' | 'anyone';

export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  path: string;
  summary: string;
  callers: readonly Caller[];
  /** The path's parameters; the others go in the query. */
  params?: z.ZodObject;
  body?: z.ZodType | 'bytes';
  /** Its handler reads the body as it arrives, and bounds it. */
  isStreamed?: true;
  reply?: z.ZodType | 'bytes';
  /** Of a reply in bytes, where they are more than that. */
  mediaType?: string;
}

export const admins = ['admin'] as const;
export const submitters = [...admins, 'submit'] as const;
export const viewers = [...submitters, 'view'] as const;

export const Whole = z.coerce.number<number>().int().nonnegative();
export const Switch = z.stringbool();
export const job = z.object({ id: Id });
export const named = z.object({ name: Name });

/** Whose schedule, code or file is meant. It is the link's own team, unless one that sees all names another. */
export const ofTeam = { team: Team.optional() };

/** The sender gives each order an id, and keeps it when it resends. An order that was carried out is then not repeated. */
export const ordered = { order: Id.optional() };
