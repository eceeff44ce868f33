const upTo = (count) => Array.from({ length: count }, (_, index) => index);

/** `submit` takes values, and gives a promise for each one's result once they are stored. Prints one figure. */
export async function timeCalls(submit) {
  const [mode, count] = [process.argv[2], Number(process.argv[3])];
  const inBulk = async (calls) => {
    const results = [];
    for (let first = 0; first < calls; first += 1000) results.push(...(await submit(upTo(1000).map((n) => first + n))));
    if ((await Promise.all(results)).some((result, n) => result !== n)) throw new Error('A result is wrong.');
  };
  const timeMs = async (work) => {
    const startMs = performance.now();
    await work();
    return performance.now() - startMs;
  };
  if (mode === 'bulk') {
    await inBulk(count / 10);
    return console.log((1000 * count) / (await timeMs(() => inBulk(count))));
  }
  const waitsMs = [];
  for (const n of upTo(2 * count)) waitsMs.push(await timeMs(async () => (await submit([n]))[0]));
  console.log(waitsMs.slice(count).sort((a, b) => a - b)[count >> 1]);
}
