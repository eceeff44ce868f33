// How results become rows.
import { columnKey, ColumnsByCase, formatCount, Numeral } from '@idlegrid/basics';
import { type Layout, limits } from '@idlegrid/protocol';
import { excerpt, positionalName } from '../columns.ts';
import { FormatLimit } from './writer.ts';

type Fields = Record<string, unknown>;

/** The columns of an output, which grow as results bring new fields. */
export class ResultColumns {
  readonly names: string[] = [];
  readonly #inputs: string[];
  readonly #byCase: ColumnsByCase;
  /** By each input column's key. */
  readonly #inputTypes: Map<string, string | undefined>;
  readonly #indexOfField = new Map<string, number>();
  /** Every spelling of an input's column shares one column, also where the spellings are in different results. */
  readonly #indexOfInput = new Map<string, number>();

  constructor(layout: Layout) {
    this.#inputs = layout.format === 'table' ? layout.columns : [];
    this.#byCase = new ColumnsByCase(this.#inputs);
    const types = layout.format === 'table' ? layout.types : undefined;
    this.#inputTypes = new Map(this.#inputs.map((name, index) => [columnKey(name), types?.[index]]));
  }

  /** The type that a column of this name had in the input, where that is known. */
  inputTypeOf(name: string): string | undefined {
    return this.#inputTypes.get(columnKey(name));
  }

  /** A result's values, each at its column's index. Columns that it lacks are undefined. */
  rowOf(result: unknown): unknown[] {
    const fields = this.#byCase.merge(fieldsOf(result)) as Fields;
    const row: unknown[] = [];
    for (const field of this.names.length === 0 ? this.#firstOrder(fields) : Object.keys(fields)) {
      row[this.#indexOfField.get(field) ?? this.#add(field)] = fields[field];
    }
    return row;
  }

  /** JavaScript moves keys such as "2024" to the front of an object, so the input's order has to be restored. */
  #firstOrder(fields: Fields): string[] {
    const names = Object.keys(fields);
    if (!names.some((name) => /^\d+$/.test(name) && this.#inputTypes.has(name))) return names;
    return [...new Set([...this.#inputs.filter((name) => Object.hasOwn(fields, name)), ...names])];
  }

  #add(field: string): number {
    const key = columnKey(wholeText(field, field));
    const index = this.#indexOfInput.get(key) ?? this.names.push(field) - 1;
    if (this.#inputTypes.has(key)) this.#indexOfInput.set(key, index);
    if (this.names.length > limits.columns) {
      throw new FormatLimit(
        `The results have more than ${formatCount(limits.columns)} different fields, too many for a table. Write them to a .jsonl file.`,
        'jsonl',
      );
    }
    this.#indexOfField.set(field, index);
    return index;
  }
}

/** The column of results that are neither objects nor arrays. */
export const scalarColumn = 'result';

function fieldsOf(result: unknown): Fields {
  if (result === null) return {};
  if (Array.isArray(result)) return Object.fromEntries(result.map((item, index) => [positionalName(index), item]));
  return typeof result === 'object' && !(result instanceof Numeral) ? (result as Fields) : { [scalarColumn]: result };
}

/** A task's Date arrives as its JSON. Other text that spells a time stays text. */
export function isDateJson(value: unknown): value is string {
  return typeof value === 'string' && value.endsWith('Z') && new Date(value).toJSON() === value;
}

/** Refuses text that UTF-8 cannot hold, because encoding would silently put U+FFFD in its place. */
export function wholeText(text: string, field: string): string {
  if (text.isWellFormed()) return text;
  throw new FormatLimit(
    `A result has half of a character (a lone surrogate) in ${excerpt(field)}. Write the results to a .jsonl file, which can hold it.`,
    'jsonl',
  );
}
