import type { VNode } from 'preact';
import { useAnswer } from '../api/live.ts';
import { call } from '../api/client.ts';
import { Chart } from '../parts/chart.tsx';
import { Choice } from '../parts/choice.tsx';
import { Card, Loaded } from '../parts/layout.tsx';
import { useFilter } from '../place.ts';

const titles = { coresAtWork: 'Cores at work', recordsPerSecond: 'Records a second' };

export function Activity(): VNode {
  const [chosen, setChosen] = useFilter('span', { choices: ['day', 'week'] });
  const activity = useAnswer(
    chosen,
    async () => ({ span: chosen, steps: await call('getActivity', { span: chosen }) }),
    10_000,
  );
  const choice = (
    <Choice
      label="Span"
      options={[
        ['day', 'Day'],
        ['week', 'Week'],
      ]}
      value={chosen}
      onChange={setChosen}
    />
  );
  return (
    <Card title="Activity" actions={choice}>
      <Loaded live={activity}>
        {({ span, steps }) => (
          <div class="halves">
            {(['coresAtWork', 'recordsPerSecond'] as const).map((key) => (
              <Chart
                title={titles[key]}
                span={span}
                points={steps.map((step) => ({ at: step.at, value: step[key] }))}
              />
            ))}
          </div>
        )}
      </Loaded>
    </Card>
  );
}
