// A night on which nothing ran leaves no job to count, so the schedules are asked too.
import { countOf } from '@idlegrid/basics';
import type { Advice } from '@idlegrid/protocol';
import { listLapses } from '../../store/firings.ts';
import type { Grid } from '../../writer/index.ts';
import type { Reader } from '../reader.ts';
import { dayMs } from './day.ts';

const schedulesNamed = 3;

export async function adviceOnSchedules({ batch, jobs: { schedules } }: Grid, reader: Reader): Promise<Advice[]> {
  const about = (
    { name, team }: { name: string; team: string },
    tone: 'bad' | 'warn',
    title: string,
    text: string,
  ): Advice => ({
    tone,
    title: `${name}: ${title}`,
    text,
    subject: { kind: 'schedule', name, team },
  });
  const putOff = [...schedules.all()].filter(reader.sees).flatMap((schedule) => {
    const why = schedules.whyPutOff(schedule);
    return why === undefined ? [] : about(schedule, 'bad', 'its run is put off', why);
  });
  const lapses = (await listLapses(batch.db, batch.now - dayMs))
    .filter(reader.sees)
    .map(({ state, reason, ...schedule }) =>
      state === 'failed'
        ? about(schedule, 'bad', 'its last run failed', 'The schedule has not run since.')
        : about(schedule, 'warn', `its last run was ${state}`, reason ?? ''),
    );
  const all = [...putOff, ...lapses].sort((a, b) => Number(b.tone === 'bad') - Number(a.tone === 'bad'));
  if (all.length <= schedulesNamed) return all;
  const title = `${countOf(all.length - schedulesNamed, 'more schedule')} in trouble`;
  return [
    ...all.slice(0, schedulesNamed),
    { tone: all[schedulesNamed]!.tone, title, text: '', subject: { kind: 'schedules' } },
  ];
}
