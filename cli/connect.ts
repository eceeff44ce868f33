import { Grid } from '@idlegrid/sdk';
import { say } from './terminal.ts';

/** Once the coordinator has answered, a command waits through its restarts, and says so. */
export function connect(link?: string): Promise<Grid> {
  return Grid.connect(link, {
    patience: Infinity,
    onOutage: (problem) => say(problem ? `${problem} Waiting for it to come back.` : 'The coordinator is back.'),
  });
}
