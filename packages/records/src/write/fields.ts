// How results become rows.
import { formatCount, GridError } from '@idlegrid/basics';
import { type Layout, limits } from '@idlegrid/protocol';
import { columnKey, positionalName } from '../columns.ts';

export type Fields = Record<string, unknown>;

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The input's columns, by their keys. */
export function inputColumns(layout: Layout): Map<string, string> {
  return new Map(layout.format === 'table' ? layout.columns.map((name) => [columnKey(name), name]) : []);
}

/** The columns of an output, which grow as results bring new fields. */
export class ResultColumns {
  readonly names: string[] = [];
  readonly #inputs: Map<string, string>;
  readonly #placeOfField = new Map<string, { index: number; asInput: boolean }>();
  readonly #indexOfInput = new Map<string, number>();

  constructor(layout: Layout) {
    this.#inputs = inputColumns(layout);
  }

  /** A result's values, each at its column's index. Columns that it lacks are undefined. */
  rowOf(result: unknown): unknown[] {
    const fields = fieldsOf(result);
    const row: unknown[] = [];
    for (const field of this.names.length === 0 ? this.#firstOrder(fields) : Object.keys(fields)) {
      const { index, asInput } = this.#placeOfField.get(field) ?? this.#add(field);
      // Of `Name` copied from the input and `name` set by the task, the task's wins.
      if (!asInput || row[index] === undefined) row[index] = fields[field];
    }
    return row;
  }

  /** JavaScript moves keys such as "2024" to the front of an object, so the input's order has to be restored. */
  #firstOrder(fields: Fields): string[] {
    const names = Object.keys(fields);
    if (!names.some((name) => /^\d+$/.test(name) && this.#inputs.has(name))) return names;
    return [...new Set([...[...this.#inputs.values()].filter((name) => Object.hasOwn(fields, name)), ...names])];
  }

  #add(field: string): { index: number; asInput: boolean } {
    const input = this.#inputs.get(columnKey(field));
    const index = (input === undefined ? undefined : this.#indexOfInput.get(input)) ?? this.names.push(field) - 1;
    if (input !== undefined) this.#indexOfInput.set(input, index);
    if (this.names.length > limits.columns) {
      throw new GridError(
        `The results have more than ${formatCount(limits.columns)} different fields, too many for a table. Write them to a .jsonl file.`,
      );
    }
    const place = { index, asInput: input === field };
    this.#placeOfField.set(field, place);
    return place;
  }
}

/** The column of results that are neither objects nor arrays. */
export const scalarColumn = 'result';

function fieldsOf(result: unknown): Fields {
  if (isFields(result)) return result;
  if (Array.isArray(result)) return Object.fromEntries(result.map((item, index) => [positionalName(index), item]));
  return result === null ? {} : { [scalarColumn]: result };
}
