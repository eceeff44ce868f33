// Compiled, never run, against the installed package's types. Each expected error must occur, and no other.
import { call, chain, Grid, group, iterator, map, program, serverFile, type MapSummary } from 'idlegrid';
import { context, type Step } from 'idlegrid/task';

interface Module {
  multiply: (a: number, b: number) => number;
  repeat: (text: string, times: number, separator?: string) => Promise<string>;
  double: (n: number) => number | undefined;
  length: (text: string) => number;
  sum: (numbers: AsyncIterable<number>) => Promise<number>;
  add: (pair: [number, number]) => number;
  list: () => number[];
  words: (text: string) => Generator<string>;
  pages: (id: number) => AsyncGenerator<{ page: number }, void>;
  step: (state: { next: number }) => Step<{ next: number }>;
  constant: number;
}

type Same<A, B> = [A, B] extends [B, A] ? (0 extends 1 & A ? false : true) : false;
declare function typeOf<Actual>(value: Actual): { is<Expected>(same: Same<Actual, Expected>): void };

const grid = await Grid.connect();
const tasks = await grid.load<Module>('./tasks.ts');
const { multiply, repeat, double, length, sum, add, list, step } = tasks;

typeOf(await (await grid.submit(multiply(2, 3))).result()).is<number>(true);
typeOf(await (await grid.submit(repeat('a', 2, '-').with({ timeout: '5s' }))).result()).is<string>(true);
typeOf(await (await grid.submit(chain(multiply(2, 3), multiply(2), repeat('a')))).result()).is<string>(true);
typeOf(await (await grid.submit(group(multiply(2, 3), repeat('a', 1)))).result()).is<[number, string]>(true);
typeOf(await (await grid.submit(group([1, 2].map((n) => multiply(n, n))))).result()).is<number[]>(true);
typeOf(await (await grid.submit(group(...[1, 2].map((n) => multiply(n, n))))).result()).is<number[]>(true);
typeOf(await (await grid.submit(iterator(step, { next: 0 }))).result()).is<{ next: number }>(true);
typeOf(await (await grid.submit(map(double, [1, 2]))).result()).is<MapSummary>(true);
typeOf((await grid.submit(map(double, 'numbers.jsonl'))).results()).is<AsyncGenerator<number>>(true);
typeOf(await (await grid.submitMany([multiply(1, 2)]))[0]!.result()).is<number>(true);
await grid.submit(chain(map(length, serverFile('/drop/a.txt')), map(double), sum()));
await grid.submit(chain(list(), map(double)));
await grid.submit(chain(multiply(1, 1), group(multiply(2), multiply(3)), add()));
await grid.submit(chain(multiply(1, 1), ...[2, 3].map((n) => multiply(n))));
await grid.submit(chain(...[2, 3].map((n) => multiply(n, n))));
await grid.submit(chain(map(program('cat'), ['a']), map(length)));
await grid.submit(group());
await grid.submitMany([multiply(1, 2), repeat('a', 2), map(double, [1])]);
await grid.submit(call(multiply, 2, 3));
await grid.schedule('nightly', '0 2 * * *', chain(map(double, serverFile('/drop/a.jsonl')), sum()));

typeOf((await grid.submit(map(tasks.pages, [1]))).results()).is<AsyncGenerator<{ page: number }>>(true);
typeOf(await (await grid.submit(tasks.words('a b'))).result()).is<string[]>(true);
await grid.submit(chain(map(tasks.words, ['a b']), map(length), sum()));
await grid.submit(chain(tasks.words('a b'), map(length)));

const untyped = await grid.load('./tasks.js');
await grid.submit(chain(untyped.first!(1), map(untyped.second!), untyped.third!()));

// @ts-expect-error: a wrong argument
multiply('2', 3);
// @ts-expect-error: too many arguments
multiply(1, 2, 3);
// @ts-expect-error: a chain fills one argument, not two
multiply();
// @ts-expect-error: no chain fills the last argument
await grid.submit(multiply(2));
// @ts-expect-error: nor in a group
await grid.submit(group(multiply(1, 2), multiply(2)));
// @ts-expect-error: the step before gives a string
chain(repeat('a', 2), multiply(2));
// @ts-expect-error: the map gives numbers, and length takes text
chain(map(double, [1]), map(length));
// @ts-expect-error: wrong records
map(double, ['one']);
// @ts-expect-error: a wrong state
iterator(step, { next: 'one' });
// @ts-expect-error: not a function
console.log(tasks.constant);
// @ts-expect-error: not a setting
multiply(1, 2).with({ retry: 3 });
// @ts-expect-error: a count is no text
multiply(1, 2).with({ retries: '3' });
// @ts-expect-error: a setting goes by its own name, not by the stored one
multiply(1, 2).with({ timeoutMs: 5 });
multiply(1, 2).with({ pool: null, memory: '1GB', retain: 'archive', network: true, timezone: 'UTC' });

export async function square(n: number): Promise<number> {
  return Promise.resolve(n * n * Number(context().params.scale));
}

export function plainStep({ next }: { next: number }): Step<{ next: number }> {
  // @ts-expect-error: a wrong argument in a step
  call(square, 'three');
  return { state: { next: next + 1 }, jobs: [chain(call(square, next), call(square)), map(square, [1, 2])] };
}
