import { countOf } from '@idlegrid/basics/units';
import type { Reply } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { Table } from '../parts/table.tsx';
import { formatAmount } from '../words.ts';

type Preview = Reply<'previewPolicy'>;
type Measure = 'coreHours' | 'returnsToWork';

function Change({ from, to }: { from: number; to: number }): VNode {
  const size = formatAmount(Math.abs(to - from));
  if (size === '0') return <>{formatAmount(to)}, the same</>;
  return (
    <>
      <span class="quiet">{formatAmount(from)} →</span> {formatAmount(to)}{' '}
      <strong>
        ({to > from ? '+' : '−'}
        {size})
      </strong>
    </>
  );
}

function summaryOf(pools: Preview): string {
  const forecasts = pools.flatMap(({ forecast }) => forecast ?? []);
  if (forecasts.length === 0)
    return 'There is too little idle history for a forecast: that takes a whole week of it. The policy can be applied all the same.';
  const total = (when: 'current' | 'proposed', measure: Measure): number =>
    forecasts.reduce((sum, forecast) => sum + forecast[when][measure], 0);
  const gain = total('proposed', 'coreHours') - total('current', 'coreHours');
  const hours =
    Math.abs(gain) < 0.5
      ? 'gives the same core-hours'
      : `${gain > 0 ? 'gains' : 'loses'} ${countOf(Math.abs(gain), 'core-hour')} a week`;
  const scope = forecasts.length < pools.length ? 'Where there is enough history, this' : 'This';
  const returns = `${formatAmount(total('proposed', 'returnsToWork'))} times a week, against ${formatAmount(total('current', 'returnsToWork'))} now`;
  return `${scope} ${hours}. People would come back to a working PC ${returns}.`;
}

export function WhatIf({ preview }: { preview: Preview }): VNode {
  const pools = preview.filter(({ agents }) => agents > 0);
  const change = ({ forecast }: Preview[number], measure: Measure): VNode | null =>
    forecast && <Change from={forecast.current[measure]} to={forecast.proposed[measure]} />;
  return (
    <>
      <p class="forecast">{summaryOf(pools)}</p>
      {pools.length > 0 && (
        <Table
          label="Forecast by pool"
          rows={pools}
          keyOf={({ pool }) => pool ?? ''}
          pageSize={10}
          columns={[
            {
              title: 'Pool',
              kind: 'name',
              cell: ({ pool, agents }) => (
                <>
                  <strong>{pool ?? 'Default'}</strong> <span class="quiet">{countOf(agents, 'PC')}</span>
                </>
              ),
            },

            {
              title: 'Core-hours a week',
              cell: (row) => change(row, 'coreHours') ?? <span class="quiet">{row.hoursKnown} of 168 hours known</span>,
            },
            { title: 'Returns to a working PC', cell: (row) => change(row, 'returnsToWork') },
          ]}
        />
      )}
    </>
  );
}
