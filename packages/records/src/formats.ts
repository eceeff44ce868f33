import { extname } from 'node:path';
import type { ReadOptions } from '@idlegrid/protocol';

export type Format = NonNullable<ReadOptions['format']>;

const formatOfExtension: Record<string, Format> = {
  '.csv': 'csv',
  '.tsv': 'tsv',
  '.tab': 'tsv',
  '.jsonl': 'jsonl',
  '.ndjson': 'jsonl',
  '.json': 'jsonl',
  '.txt': 'text',
  '.log': 'text',
};

/** The delimiters that are found without being named, the likeliest first. */
export const commonDelimiters = [',', ';', '\t', '|'];

/** A path's extension in lower case, before any `.gz`. */
export function extensionOf(path: string): string {
  return extname(path.replace(/\.gz$/i, '')).toLowerCase();
}

export function formatOf(path: string): Format | undefined {
  return formatOfExtension[extensionOf(path)];
}

export function isWorkbookName(path: string): boolean {
  return /^\.(xls[xmb]?|ods|numbers)$/.test(extensionOf(path));
}
