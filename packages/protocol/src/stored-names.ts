// Each team has its own copy of code, files and toolkits, on the coordinator and on a PC. So to know a hash gives
// nothing of another team's, and does not show that it is there.
import { sha256 } from '@idlegrid/basics';
import * as z from 'zod';
import { defaultTeam } from './teams.ts';

/** A hash, with the mark of its team. The default team has none, since its copies are older than teams. */
export const StoredName = z
  .string()
  .regex(/^[\da-f]{64}(-[\da-f]{16})?$/)
  .brand('stored');
export type StoredName = z.infer<typeof StoredName>;

export interface StoredFile {
  hash: StoredName;
  bytes: number;
}

export interface StoredPart extends StoredFile {
  offset: number;
  data: Buffer;
}

export function storedName(team: string, hash: string): StoredName {
  return (hash + markOf(team)) as StoredName;
}

export function markOf(team: string): string {
  return team === defaultTeam ? '' : `-${sha256(team).slice(0, 16)}`;
}

export function markIn(name: string): string {
  return name.slice(64);
}

export function storedFor<File extends { hash: string }>(
  team: string,
  file: File,
): Omit<File, 'hash'> & { hash: StoredName } {
  return { ...file, hash: storedName(team, file.hash) };
}

export function hashIn(name: StoredName): string {
  return name.slice(0, 64);
}
