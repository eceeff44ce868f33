import { isUtf8 } from 'node:buffer';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { formatSize, parseJson } from '@idlegrid/basics';
import { limits, NEWLINE, unpack, type Layout, type RecordLine } from '@idlegrid/protocol';
import { finalLine, resultJson, resultLine } from '../runner/results.ts';
import { Table } from '../runner/table.ts';

/** Nothing counts before the program has ended, so the agent holds all of a chunk's output. */
const mostOutputBytes = 64 * 2 ** 20;
const recordsPerTurn = 500;

/** Turns a chunk into a program's input, and the program's output into the chunk's outcome lines. */
export class ProgramLines {
  input = '';
  /** How many lines the program is given, and how many it has written. */
  expected = 0;
  written = 0;
  readonly #layout: Layout;
  readonly #table: Table | undefined;
  readonly #keys: string[];
  /** One for each record. Those of unreadable rows are known from the start. */
  readonly #outcomes: (string | undefined)[] = [];
  #next = 0;
  #unfinished: Buffer[] = [];
  #outputBytes = 0;

  constructor(layout: Layout) {
    this.#layout = layout;
    this.#table = layout.format === 'table' ? new Table(layout.columns) : undefined;
    this.#keys = layout.format === 'table' ? layout.columns.map((column) => `${JSON.stringify(column)}:`) : [];
  }

  /** Takes in the chunk's records a few at a time, so that a yield need not wait for them. */
  async prepare(packed: Buffer): Promise<void> {
    await nextTurn();
    for (const record of unpack(packed).toString().split('\n').slice(0, -1)) {
      const [, value, problem] = parseJson(record) as RecordLine;
      const count = this.#outcomes.push(problem === undefined ? undefined : finalLine('UnreadableRecord', problem));
      if (count % recordsPerTurn === 0) await nextTurn();
      if (problem !== undefined) continue;
      this.input += `${this.#inputOf(record, value)}\n`;
      this.expected++;
    }
  }

  /** Says what is wrong where the program must be stopped. */
  push(bytes: Buffer): string | undefined {
    if ((this.#outputBytes += bytes.length) > mostOutputBytes) {
      return `The program wrote more than ${formatSize(mostOutputBytes)} for one chunk.`;
    }
    let start = 0;
    for (let end = bytes.indexOf(NEWLINE); end !== -1; end = bytes.indexOf(NEWLINE, (start = end + 1))) {
      const last = bytes.subarray(start, end);
      this.#addLine(this.#unfinished.length === 0 ? last : Buffer.concat([...this.#unfinished.splice(0), last]));
    }
    if (start < bytes.length) this.#unfinished.push(bytes.subarray(start));
    return undefined;
  }

  /** The last line needs no line break. */
  close(): void {
    if (this.#unfinished.length > 0) this.#addLine(Buffer.concat(this.#unfinished.splice(0)));
  }

  /** The outcome lines in runs that each fit a piece, with each run's share of the records. */
  *runs(): Generator<{ lines: Buffer; share: number }> {
    let [text, count] = ['', 0];
    for (const [place, line] of this.#outcomes.entries()) {
      text += line!;
      count++;
      if (text.length < limits.blockTargetBytes / 3 && place < this.#outcomes.length - 1) continue;
      yield { lines: Buffer.from(text), share: count / this.#outcomes.length };
      [text, count] = ['', 0];
    }
  }

  /** A row is written by hand, because an object would move a column named "2024" to the front. */
  #inputOf(record: string, value: unknown): string {
    if (this.#layout.format === 'text') return value as string;
    if (!this.#table) return record.slice(record.indexOf(',') + 1, -1);
    return `{${(value as unknown[]).map((cell, place) => this.#keys[place]! + resultJson(cell)).join(',')}}`;
  }

  #addLine(line: Buffer): void {
    if (this.written++ >= this.expected) return;
    while (this.#outcomes[this.#next] !== undefined) this.#next++;
    this.#outcomes[this.#next] = this.#outcomeOf(line);
  }

  #outcomeOf(line: Buffer): string {
    if (!isUtf8(line)) return finalLine('InvalidResult', 'The program wrote a line that is not UTF-8.');
    const text = line.toString('utf8', 0, line.at(-1) === 0x0d ? line.length - 1 : line.length);
    if (this.#layout.format === 'text') return resultLine(text);
    let result: unknown;
    try {
      result = parseJson(text);
    } catch {
      const start = JSON.stringify(text.slice(0, 200));
      return finalLine(
        'InvalidResult',
        `The program wrote a line that is not JSON: ${start}. Write null to skip a record.`,
      );
    }
    if (result === null && this.#layout.format !== 'arguments') return '\n';
    return resultLine(this.#table ? this.#table.mergeFields(result) : result);
  }
}
