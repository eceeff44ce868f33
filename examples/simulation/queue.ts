// idlegrid run queue.ts --range 1..8 --param customers=2000000 --output waits.csv
import { context } from 'idlegrid/task';

/** All that is needed to carry on, the random generator included, so that a resumed run gives the same answer. */
interface State {
  served: number;
  waitMinutes: number;
  totalWaitMinutes: number;
  random: number;
}

const customersPerCheckpoint = 500_000;

function exponential(state: State, mean: number): number {
  state.random = (state.random * 48_271) % 2_147_483_647;
  return -mean * Math.log(state.random / 2_147_483_647);
}

/** The mean wait at one counter, where a customer comes every 5 minutes and takes 4. In theory it is 16. */
export default function (seed: number) {
  const task = context();
  const customers = Number(task.params.customers);
  const state = (task.restored as State | undefined) ?? {
    served: 0,
    waitMinutes: 0,
    totalWaitMinutes: 0,
    random: seed,
  };

  while (state.served < customers) {
    state.totalWaitMinutes += state.waitMinutes;
    state.waitMinutes = Math.max(0, state.waitMinutes + exponential(state, 4) - exponential(state, 5));
    if (++state.served % customersPerCheckpoint === 0) {
      task.checkpoint(state); // If this PC's user comes back, another PC carries on from here.
      task.progress(state.served, customers);
    }
  }
  return { seed, meanWaitMinutes: state.totalWaitMinutes / customers };
}
