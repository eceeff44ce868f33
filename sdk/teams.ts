import { parseSize } from '@idlegrid/basics';
import type { TeamTerms, UsageBy } from '@idlegrid/protocol';

export interface TeamChanges {
  /** Its weight among the busy teams, from 1 to 1000. */
  share?: number;
  /** The most that it may store: bytes, or a size such as `50GB`. Null is no limit. */
  maxStored?: number | string | null;
}

export interface UsageOptions {
  /** In UTC, such as `2026-12`. By default, this one. */
  month?: string;
  by?: UsageBy;
  /** For a link that sees every team. */
  team?: string;
}

export function termsOf({ maxStored, ...rest }: TeamChanges): Partial<TeamTerms> {
  return { ...rest, maxStoredBytes: typeof maxStored === 'string' ? parseSize(maxStored) : maxStored };
}
