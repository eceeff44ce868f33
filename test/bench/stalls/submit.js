// submit.js SHAPE JOBS: submits that many jobs at once, and prints the first one's id.
import { chain, Grid, group } from 'idlegrid';

const grid = await Grid.connect();
const tasks = await grid.load(new URL('../speed/programs/no-op.js', import.meta.url));
const calls = (count) => Array.from({ length: count }, (_, n) => tasks.same(n));
const shapes = {
  calls: (jobs) => calls(jobs).map((call) => call.with({ pool: 'none' })),
  group: (jobs) => [group(calls(jobs - 1)).with({ pool: 'none' })],
  chain: (jobs) => [chain(group(calls(jobs - 3)), tasks.same().with({ pool: 'later' }))],
};
const [first] = await grid.submitMany(shapes[process.argv[2]](Number(process.argv[3])));
console.log(first.id);
await grid.close();
