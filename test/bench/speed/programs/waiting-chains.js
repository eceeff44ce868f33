import { chain, Grid } from 'idlegrid';

const grid = await Grid.connect();
const tasks = await grid.load(new URL('no-op.js', import.meta.url));
const twoSteps = (_, n) => chain(tasks.same(n), tasks.same()).with({ pool: 'none' });
for (let left = Number(process.argv[2]); left > 0; left -= 1000) {
  await grid.submitMany(Array.from({ length: Math.min(left, 1000) }, twoSteps));
}
await grid.close();
