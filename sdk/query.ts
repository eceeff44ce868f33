import { readQuery } from '@idlegrid/records';
import type { Source } from './workflow.ts';

/** The rows of a query, as a map's input. This process reads them, so no PC sees the URL or its password. */
export function query(url: string, sql: string): Source {
  return { from: 'reader', open: () => readQuery(url, sql) };
}
