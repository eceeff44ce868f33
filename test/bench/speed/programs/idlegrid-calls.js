import { Grid, iterator } from 'idlegrid';
import { timeCalls } from './time-calls.js';

const grid = await Grid.connect();
const tasks = await grid.load(new URL('no-op.js', import.meta.url));
if (process.argv[2] === 'iterate') {
  await (await grid.submit(iterator(tasks.step, Number(process.argv[3])))).result();
} else {
  await timeCalls(async (values) =>
    (await grid.submitMany(values.map((n) => tasks.same(n)))).map((job) => job.result()),
  );
}
await grid.close();
