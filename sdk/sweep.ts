// Every combination of some values, as rows.
import { GridError } from '@idlegrid/basics/errors';
import { Numeral } from '@idlegrid/basics/json';
import { formatCount } from '@idlegrid/basics/units';
import { limits } from '@idlegrid/protocol/limits';

/** An array, or text as `--sweep` takes it: values and ranges between commas, such as `0.5,1..10`. */
export type SweepValues = readonly unknown[] | string;

export type SweepRow<Axes> = {
  -readonly [Name in keyof Axes]: Axes[Name] extends readonly (infer Value)[]
    ? Value
    : Axes[Name] extends `${number}..${number}`
      ? number
      : number | string;
};

/** Values that are made when they are asked for, since a range may be long. */
interface Run {
  length: number;
  at(place: number): unknown;
}

const takenNames = ['in', 'out', 'output'];

/** A row for each combination, as a map's input. The last name changes fastest. */
export function sweep<const Axes extends Record<string, SweepValues>>(axes: Axes): Iterable<SweepRow<Axes>> {
  const names = Object.keys(axes);
  if (names.length === 0) throw new GridError("A sweep needs a name with values, as in sweep({ seed: '1..100' }).");
  const lists = names.map((name) => runsOf(name, axes[name]!, names));
  const lengths = lists.map((runs) => runs.reduce((sum, { length }) => sum + length, 0));
  const count = lengths.reduce((product, length) => product * length);
  if (count > limits.jobRecords) {
    throw new GridError(`The sweep has more than a job's ${formatCount(limits.jobRecords)} records. Split it.`);
  }
  return {
    *[Symbol.iterator]() {
      for (let row = 0; row < count; row++) {
        let stride = count;
        const cells = lengths.map((length, axis) =>
          valueAt(lists[axis]!, Math.floor(row / (stride /= length)) % length),
        );
        yield Object.fromEntries(names.map((name, axis) => [name, cells[axis]])) as SweepRow<Axes>;
      }
    },
  };
}

function valueAt(runs: Run[], place: number): unknown {
  for (const run of runs) {
    if (place < run.length) return run.at(place);
    place -= run.length;
  }
  return undefined;
}

function runsOf(name: string, values: SweepValues, names: string[]): Run[] {
  const lower = name.toLowerCase();
  if (!/^[^{}]+$/.test(name) || takenNames.includes(lower)) {
    throw new GridError(
      `A sweep cannot have the name "${name}". Choose one with no braces, other than ${takenNames.join(', ')}.`,
    );
  }
  if (names.filter((each) => each.toLowerCase() === lower).length > 1) {
    throw new GridError(`The sweep has the name ${name} twice, case aside. Rename one.`);
  }
  if (typeof values === 'string') return values.split(',').map((item) => runOf(name, item.trim()));
  if (Array.isArray(values) && values.length > 0) return [values];
  throw new GridError(`The sweep's ${name} has no values. Give an array, or text such as '1..100'.`);
}

function runOf(name: string, item: string): Run {
  if (item === '')
    throw new GridError(`The sweep's ${name} has an empty value. Write values between commas, like 0.1,0.2.`);
  // A number keeps the digits that were typed, so a command gets 1.0 as 1.0.
  if (/^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(item) && Number.isFinite(Number(item)))
    return [String(Number(item)) === item ? Number(item) : new Numeral(item)];
  if (!/^-?\d[\d.]*\.\.-?\d/.test(item)) return [item];
  const [, from = '', to] = /^(-?\d{1,15})\.\.(-?\d{1,15})$/.exec(item) ?? [];
  if (to === undefined)
    throw new GridError(`${item} is not a range. Write two whole numbers, like 1..100, or list the values.`);
  const [first, last] = [Number(from), Number(to)];
  if (last < first) throw new GridError(`The range ${item} runs backwards. Write ${to}..${from}.`);
  const isPadded = /^0\d/.test(from);
  return {
    length: last - first + 1,
    at: (place) => (isPadded ? String(first + place).padStart(from.length, '0') : first + place),
  };
}
