import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatAmount, formatClock, formatMoment } from '../words.ts';

interface Props {
  title: string;
  /** In even steps of time. */
  points: { at: number; value: number }[];
  span: 'day' | 'week';
}

const weekday = new Intl.DateTimeFormat('en-GB', { weekday: 'short' });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** The least round number above a value, whose half is round too. */
function ceilingOf(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value)! * unit;
}

/** Pointing, or the arrow keys, read one step. The drawing stretches to any width, so its text is HTML. */
export function Chart({ title, points, span }: Props): VNode {
  const [pointed, setPointed] = useState<number>();
  const peak = Math.max(...points.map(({ value }) => value));
  const top = ceilingOf(peak);
  const steps = points.map(({ value }, step) => `${step},${top - value} ${step + 1},${top - value}`).join(' ');
  const leftOf = (step: number): string => `${(100 * step) / points.length}%`;
  const point = (step: number): void => setPointed(Math.max(0, Math.min(points.length - 1, Math.floor(step))));
  const stepMs = points[1]!.at - points[0]!.at;
  const read = points[pointed ?? -1];
  const periodOf = (at: number): number =>
    span === 'day' ? Math.floor(new Date(at).getHours() / 6) : new Date(at).getDay();

  return (
    <figure class="chart">
      <figcaption>
        <strong>{title}</strong>
        <span class="quiet" aria-live="polite">
          {read ? `${formatAmount(read.value)}, ${formatMoment(read.at)}` : `peak ${formatAmount(peak)}`}
        </span>
      </figcaption>
      <div
        class="plot"
        role="img"
        tabIndex={0}
        aria-label={`${title} over the last ${span}. The arrow keys read it.`}
        onPointerMove={({ clientX, currentTarget }) => {
          const { left, width } = currentTarget.getBoundingClientRect();
          point(((clientX - left) / width) * points.length);
        }}
        onKeyDown={({ key }) => {
          if (key === 'ArrowLeft' || key === 'ArrowRight')
            point((pointed ?? points.length) + (key === 'ArrowLeft' ? -1 : 1));
        }}
        onPointerLeave={() => setPointed(undefined)}
        onBlur={() => setPointed(undefined)}
      >
        {[1, 0.5, 0].map((share) => (
          <div class="level" style={{ bottom: `${100 * share}%` }}>
            <span>{compact.format(top * share)}</span>
          </div>
        ))}
        <svg viewBox={`0 0 ${points.length} ${top}`} preserveAspectRatio="none">
          <polygon points={`0,${top} ${steps} ${points.length},${top}`} />
          <polyline points={steps} />
        </svg>
        {points.map(
          ({ at }, step) =>
            periodOf(at) !== periodOf(at - stepMs) && (
              // A label is centred on its step, so the newest is held in from the card's edge.
              <span class="tick" style={{ left: `min(${leftOf(step)}, 100% - 0.5em)` }}>
                {span === 'day' ? formatClock(at) : weekday.format(at)}
              </span>
            ),
        )}
        {read && <div class="cursor" style={{ left: leftOf(pointed! + 0.5) }} />}
      </div>
    </figure>
  );
}
