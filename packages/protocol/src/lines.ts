// Records and outcomes travel as lines, each ended by "\n", so that they are sliced and counted without parsing.
//
//   record line    [LINE,VALUE]            LINE is where the record starts in its file
//                  [LINE,VALUE,"problem"]  a row that could not be read: it is rejected, and the task never sees it
//   outcome line   VALUE                   a result, as JSON
//                  (empty)                 a skip
//                  !FAILURE                a failed attempt or, once stored, a rejection

/** What a record line's VALUE is. */
export type Layout =
  /** An array of cells. The task gets an object with these keys. */
  | { format: 'table'; columns: string[] }
  /** Any JSON, handed to the task as it is. */
  | { format: 'json' }
  /** A string. A program gets it bare, and its output lines are strings too. */
  | { format: 'text' }
  /** The array of a call's arguments. */
  | { format: 'arguments' }
  /** The arguments of an iterator's step. In its answer, an exported function stands as its export's name. */
  | { format: 'step' };

export type RecordLine = [line: number, value: unknown, problem?: string];

export interface TaskError {
  name: string;
  message: string;
  stack?: string;
}

export interface Failure extends TaskError {
  /** Another attempt cannot help: the row was unreadable, or JSON cannot hold the result. */
  final?: boolean;
  /** The task asked to run again. */
  restart?: { delayMs: number; charged: boolean };
}

export const NEWLINE = 0x0a;
export const FAILURE_MARK = 0x21;

export function failureLine(failure: Failure): string {
  return `!${JSON.stringify(failure)}\n`;
}

/** Where each whole line starts, then where the last one ends. It stops after `most` lines. */
export function lineOffsets(lines: Buffer, most = Infinity): number[] {
  const offsets = [0];
  let end = lines.indexOf(NEWLINE);
  while (end !== -1 && offsets.length <= most) {
    offsets.push(end + 1);
    end = lines.indexOf(NEWLINE, end + 1);
  }
  return offsets;
}
