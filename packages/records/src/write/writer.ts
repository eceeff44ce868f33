// What a format's writer is given, and what it gives.
import type { Layout } from '@idlegrid/protocol';
import type { Content } from './destination.ts';
import type { ResultLines } from './outcomes.ts';

/** If the content throws, no file is replaced. */
export type Writer = (batches: AsyncIterable<ResultLines>, output: Output) => Content;

export interface Output {
  /** As it stands in messages. */
  name: string;
  /** Of the input. */
  layout: Layout;
  /** Where temporary files go. */
  scratchFolder: string;
  header: boolean;
  delimiter: string;
  spreadsheet: boolean;
}
