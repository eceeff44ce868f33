import { FileRecord, Refusal, storedFor, type StoredFile } from '@idlegrid/protocol';
import * as z from 'zod';

const Line = z.union([
  z.tuple([z.number(), FileRecord]).transform(([, file]) => file),
  z.tuple([z.number(), FileRecord.pick({ path: true }), z.string()]).transform(() => undefined),
]);

/** The file of each line of a block in the layout `files`. A record that could not be read has none. */
export function filesIn(team: string, lines: Buffer): (StoredFile | undefined)[] {
  try {
    return lines
      .toString()
      .slice(0, -1)
      .split('\n')
      .map((line) => Line.parse(JSON.parse(line)))
      .map((file) => file && storedFor(team, file));
  } catch {
    throw new Refusal(
      400,
      'Each record of this job must be a file: its path, hash and size, or its path and a problem.',
    );
  }
}
