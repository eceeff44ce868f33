// A C struct, declared with Windows' type names, that goes to and from a Buffer.
import type { TypeObject } from 'koffi';
import { koffi } from './koffi.ts';
import { koffiType, type Handle, type NumberType, type Pointer } from './types.ts';

/** A type's name, a nested struct, or the length of an array of WCHAR. */
export type Fields = { readonly [name: string]: string | { readonly fields: Fields } | number };

type Read<F extends Fields> = {
  [Name in keyof F]: F[Name] extends { fields: infer Nested extends Fields }
    ? Read<Nested>
    : F[Name] extends number
      ? string
      : F[Name] extends 'LARGE_INTEGER' | 'ULONGLONG' | 'SIZE_T'
        ? number | bigint
        : F[Name] extends NumberType
          ? number
          : Handle;
};

type Written<F extends Fields> = {
  [Name in keyof F]?: F[Name] extends { fields: infer Nested extends Fields }
    ? Written<Nested>
    : F[Name] extends number
      ? string
      : F[Name] extends NumberType
        ? number
        : Pointer;
};

/** A struct holds only the addresses of the buffers that it points to, so this keeps them alive as long as it. */
const pointedTo = new WeakMap<Buffer, unknown>();

function layoutOf(fields: Fields): TypeObject {
  const members = Object.entries(fields).map(([name, type]) => {
    if (typeof type === 'number') return [name, koffi().array('char16_t', type, 'String')];
    return [name, typeof type === 'string' ? koffiType(type) : layoutOf(type.fields)];
  });
  return koffi().struct(Object.fromEntries(members));
}

export class Struct<const F extends Fields> {
  readonly fields: F;
  #layout: TypeObject | undefined;

  constructor(fields: F) {
    this.fields = fields;
  }

  get layout(): TypeObject {
    return (this.#layout ??= layoutOf(this.fields));
  }

  get size(): number {
    return this.layout.size;
  }

  offsetOf(field: keyof F & string): number {
    return this.layout.members![field]!.offset;
  }

  /** One struct, or an array of them. Fields that are left out are zero. */
  encode(...values: Written<F>[]): Buffer {
    const buffer = Buffer.alloc(this.size * values.length);
    values.forEach((value, index) => koffi().encode(buffer, index * this.size, this.layout, value));
    pointedTo.set(buffer, values);
    return buffer;
  }

  decode(from: Pointer, index = 0): Read<F> {
    return koffi().decode(from, index * this.size, this.layout);
  }

  /** What a call leaves in the struct that it is given. */
  from(call: (out: Buffer) => unknown, initial: Written<F> = {}): Read<F> {
    const out = this.encode(initial);
    call(out);
    return this.decode(out);
  }
}
