import type { Advice } from '@idlegrid/protocol';
import { howToMakeRoom } from '../../jobs/index.ts';
import type { Grid } from '../../writer/index.ts';
import type { Reader } from '../reader.ts';

export function adviceOnTeams({ jobs: { teams } }: Grid, reader: Reader): Advice[] {
  return teams
    .short()
    .filter((team) => reader.sees({ team }) && teams.isFull(team))
    .map((team) => ({
      tone: 'warn',
      title: `Team ${team} is over its limit`,
      text: `${teams.describeStock(team)} It can submit nothing, and its work waits. ${howToMakeRoom}`,
      subject: null,
    }));
}
