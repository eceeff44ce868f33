// Puts a column's values together from its leaves, as JSON. The library's own way needs a whole row group in memory, turns
// a map's keys into strings, loses a field named __proto__, and takes the field "a.b" for the field b of a.
import type { SchemaTree } from 'hyparquet';
import { excerpt } from '../columns.ts';
import { longestRow } from '../read/lines.ts';
import type { ParquetFile } from './file.ts';
import { Leaf, type Levels, LongRow } from './leaf.ts';
import { isStoredAs, scalarNamed, scalarNameOf } from './scalars.ts';
import type { ColumnType } from './types.ts';

/** A list or a map takes two levels. */
const deepestSchema = 100;

export interface Field {
  type: ColumnType;
  leaves: Leaf[];
  /** Gives the next value. */
  read(): string;
}

/** `outer` is of the group that holds it. */
export function fieldOf(file: ParquetFile, node: SchemaTree, outer: Levels): Field {
  switch (node.element.repetition_type) {
    case 'REPEATED':
      return listOf(valueOf(file, node, inList(outer)), outer);
    case 'OPTIONAL': {
      const value = valueOf(file, node, { ...outer, definition: outer.definition + 1 });
      const [first] = value.leaves as [Leaf];
      return { ...value, read: () => (first.definition > outer.definition ? value.read() : skip(value, 'null')) };
    }
    default:
      return valueOf(file, node, outer);
  }
}

/** What a node holds where it is there. */
function valueOf(file: ParquetFile, node: SchemaTree, levels: Levels): Field {
  const { element, children, path } = node;
  const kind = element.logical_type?.type ?? element.converted_type;
  const refusal = (problem: string): Error => file.refusal(`its column ${excerpt(path[0]!)} ${problem}`);
  if (path.length > deepestSchema) throw refusal(`is nested over ${deepestSchema} levels deep. Leave it out.`);
  if (kind === 'VARIANT') throw refusal('is a VARIANT, which is not read. Export it as JSON.');

  if (children.length === 0) {
    const type = scalarNameOf(element);
    const scalar = scalarNamed(type);
    if (!scalar || !isStoredAs(scalar, element)) throw refusal('has a type that is not known. Export it as text.');
    const leaf = new Leaf(file, element, scalar, levels);
    return { type, leaves: [leaf], read: () => leaf.take() };
  }

  const [entry] = children as [SchemaTree];
  const repeats = children.length === 1 && entry.element.repetition_type === 'REPEATED';
  const isMap = kind === 'MAP' || kind === 'MAP_KEY_VALUE';
  if (repeats && isMap && entry.children.length === 2) {
    const [key, value] = entry.children.map((child) => fieldOf(file, child, inList(levels))) as [Field, Field];
    return mapOf(key, value, levels);
  }
  if (repeats && (isMap || kind === 'LIST')) {
    // Older writers repeat the item itself. These are the format's rules for telling so.
    const isItem =
      entry.children.length !== 1 ||
      entry.children[0]!.element.repetition_type === 'REPEATED' ||
      ['array', `${element.name}_tuple`].includes(entry.element.name);
    const item = isItem ? valueOf(file, entry, inList(levels)) : fieldOf(file, entry.children[0]!, inList(levels));
    return listOf(item, levels);
  }
  return structOf(children.map((child) => [child.element.name, fieldOf(file, child, levels)]));
}

function inList({ definition, repetition }: Levels): Levels {
  return { definition: definition + 1, repetition: repetition + 1 };
}

/** A null or an empty list has one entry in each leaf below it. */
function skip({ leaves }: Field, json: string): string {
  for (const leaf of leaves) leaf.skip();
  return json;
}

function listOf(item: Field, outer: Levels, [open, close] = '[]'): Field {
  const [first] = item.leaves as [Leaf];
  return {
    type: { list: item.type },
    leaves: item.leaves,
    read() {
      if (first.definition <= outer.definition) return skip(item, `${open}${close}`);
      let json = open + item.read();
      while (first.repetition > outer.repetition) {
        json += `,${item.read()}`;
        if (json.length > longestRow) throw new LongRow();
      }
      return json + close;
    },
  };
}

function structOf(fields: [string, Field][]): Field {
  const parts = fields.map(([name, field], index) => ({
    opening: `${index === 0 ? '{' : ','}${JSON.stringify(name)}:`,
    field,
  }));
  return {
    type: { struct: fields.map(([name, { type }]) => [name, type]) },
    leaves: fields.flatMap(([, { leaves }]) => leaves),
    read() {
      let json = '';
      for (const { opening, field } of parts) {
        json += opening + field.read();
        if (json.length > longestRow) throw new LongRow();
      }
      return `${json}}`;
    },
  };
}

/** Only text can name an object's field, so a map with other keys is a list of pairs. */
function mapOf(key: Field, value: Field, outer: Levels): Field {
  const pair = structOf(Object.entries({ key, value }));
  function member(): string {
    const name = key.read();
    if (name === 'null') throw new Error("a map's key is null");
    return `${name}:${value.read()}`;
  }
  const entries = key.type === 'text' ? listOf({ ...pair, read: member }, outer, '{}') : listOf(pair, outer);
  return { ...entries, type: { map: [key.type, value.type] } };
}
