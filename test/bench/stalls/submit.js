// submit.js SHAPE JOBS: submits that many jobs at once, and prints the first one's id.
// The shape `schedule` sets a schedule instead, which fires them once, ten seconds later.
import { chain, Grid, group, iterator } from 'idlegrid';

const grid = await Grid.connect();
const tasks = await grid.load(new URL('../speed/programs/no-op.js', import.meta.url));
const calls = (count) => Array.from({ length: count }, (_, n) => tasks.same(n));
const shapes = {
  calls: (jobs) => calls(jobs).map((call) => call.with({ pool: 'none' })),
  group: (jobs) => [group(calls(jobs - 1)).with({ pool: 'none' })],
  chain: (jobs) => [chain(group(calls(jobs - 3)), tasks.same().with({ pool: 'later' }))],
  iterator: (jobs) => [iterator(tasks.answerOnce, jobs)],
};
const [shape, jobs] = [process.argv[2], Number(process.argv[3])];
if (shape === 'schedule') {
  const at = new Date(Date.now() + 10_000);
  const cron = `${at.getUTCSeconds()} ${at.getUTCMinutes()} * * * *`;
  await grid.schedule('large', cron, shapes.group(jobs)[0], { timezone: 'UTC' });
} else {
  const [first] = await grid.submitMany(shapes[shape](jobs));
  console.log(first.id);
}
await grid.close();
