// The schema of a column that is written, and its values as the library takes them.
import type { SchemaElement } from 'hyparquet';

type Fields = Record<string, unknown>;

/** How a column, or a part of one, is written. */
export interface Shape {
  /** Its own element, and then those inside it. */
  elements: [Omit<SchemaElement, 'name'>, ...SchemaElement[]];
  /** Takes a value that is not null. */
  store(value: unknown): unknown;
}

export function elementsOf(name: string, { elements: [own, ...inner] }: Shape): SchemaElement[] {
  return [{ name, repetition_type: 'OPTIONAL', ...own }, ...inner];
}

export function storeIn(shape: Shape, value: unknown): unknown {
  return value === null || value === undefined ? null : shape.store(value);
}

export function listShape(item: Shape): Shape {
  return {
    elements: [
      { num_children: 1, converted_type: 'LIST', logical_type: { type: 'LIST' } },
      { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
      ...elementsOf('element', item),
    ],
    store: (items: unknown[]) => items.map((each) => storeIn(item, each)),
  };
}

export function mapShape(key: Shape, value: Shape): Shape {
  const [keyElement, ...insideKey] = elementsOf('key', key);
  return {
    elements: [
      { num_children: 1, converted_type: 'MAP', logical_type: { type: 'MAP' } },
      { name: 'key_value', repetition_type: 'REPEATED', num_children: 2 },
      { ...keyElement!, repetition_type: 'REQUIRED' },
      ...insideKey,
      ...elementsOf('value', value),
    ],
    store: (pairs: Fields[]) => pairs.map((pair) => ({ key: key.store(pair.key), value: storeIn(value, pair.value) })),
  };
}

export function structShape(fields: [string, Shape][]): Shape {
  return {
    elements: [{ num_children: fields.length }, ...fields.flatMap(([name, shape]) => elementsOf(name, shape))],
    store: (object: Fields) =>
      Object.fromEntries(
        fields.map(([name, shape]) => [name, Object.hasOwn(object, name) ? storeIn(shape, object[name]) : null]),
      ),
  };
}
