// A week of half hours, over a heat map of idle time. Days are rows, or on a narrow screen columns.
import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import {
  dayNames,
  describeCores,
  formatMinute,
  isOpen,
  minutesPerDay,
  stretchesOf,
  type Setting,
  type Week,
} from './week.ts';

interface Cell {
  day: number;
  step: number;
}

interface Props {
  week: Week;
  /** For each hour of the week. */
  idle: (number | null)[];
  /** What newly opened time gets. */
  brush: Setting;
  /** Without it, the grid can only be read. */
  onChange: ((week: Week) => void) | undefined;
}

const stepMinutes = 30;
const steps = Array.from({ length: minutesPerDay / stepMinutes }, (_, step) => step);
const arrows: Record<string, [across: number, down: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

const startOf = ({ day, step }: Cell): number => day * minutesPerDay + step * stepMinutes;
const between = (value: number, a: number, b: number): boolean => value >= Math.min(a, b) && value <= Math.max(a, b);

function cellAt({ clientX, clientY }: PointerEvent): Cell | undefined {
  const { day, step } = (document.elementFromPoint(clientX, clientY) as HTMLElement | null)?.dataset ?? {};
  return day === undefined ? undefined : { day: Number(day), step: Number(step) };
}

export function WeekGrid({ week, idle, brush, onChange }: Props): VNode {
  const grid = useRef<HTMLDivElement>(null);
  // Events can come faster than drawing, so they work on this and not on state.
  const marks = useRef<{ cursor: Cell; anchor?: Cell }>({ cursor: { day: 0, step: 0 } });
  const [, redraw] = useState({});
  const mark = (cursor: Cell, anchor?: Cell): void => {
    marks.current = { cursor, anchor };
    grid.current!.querySelector<HTMLElement>(`[data-day="${cursor.day}"][data-step="${cursor.step}"]`)!.focus();
    redraw({});
  };

  /** A stroke that starts on open time closes, unless the brush would change that time's cores. */
  const painted = (): Week => {
    const { cursor, anchor = cursor } = marks.current;
    const first = week[startOf(anchor)];
    const closes = isOpen(first) && (!brush.cores || describeCores(first!) === describeCores(brush));
    return week.map((setting, minute) => {
      const [day, step] = [Math.floor(minute / minutesPerDay), Math.floor((minute % minutesPerDay) / stepMinutes)];
      if (!between(day, anchor.day, cursor.day) || !between(step, anchor.step, cursor.step)) return setting;
      if (closes) return isOpen(setting) ? undefined : setting;
      return isOpen(setting) ? { ...setting, ...brush } : brush;
    });
  };
  const commit = (): void => {
    onChange?.(painted());
    mark(marks.current.cursor);
  };

  const onKeyDown = (event: KeyboardEvent): void => {
    const { cursor, anchor } = marks.current;
    const arrow = arrows[event.key];
    const upright = getComputedStyle(grid.current!).flexDirection === 'row';
    const jump = { Home: -steps.length, End: steps.length, PageUp: -6, PageDown: 6 }[event.key];
    if (arrow || jump) {
      const [bySteps, byDays] = arrow ? (upright ? [arrow[1], arrow[0]] : arrow) : [jump!, 0];
      const day = Math.max(0, Math.min(6, cursor.day + byDays));
      const step = Math.max(0, Math.min(steps.length - 1, cursor.step + bySteps));
      mark({ day, step }, event.shiftKey && onChange ? (anchor ?? cursor) : undefined);
    } else if (event.key === ' ' || event.key === 'Enter') commit();
    else if (event.key === 'Escape') mark(cursor);
    else return;
    event.preventDefault();
  };
  const onPointerDown = (event: PointerEvent): void => {
    const cell = cellAt(event);
    if (!cell || event.button !== 0 || !onChange) return;
    grid.current!.setPointerCapture(event.pointerId);
    mark(cell, cell);
  };
  const isDragging = ({ pointerId }: PointerEvent): boolean =>
    grid.current!.hasPointerCapture(pointerId) && marks.current.anchor !== undefined;

  const { cursor, anchor } = marks.current;
  const shown = anchor ? painted() : week;
  const describe = (cell: Cell): string => {
    const share = idle[Math.floor(startOf(cell) / 60)] ?? null;
    const state = isOpen(shown[startOf(cell)]) ? 'open' : 'closed';
    const heat = share === null ? '' : `, ${Math.round(100 * share)}% idle`;
    return `${dayNames[cell.day]} ${formatMinute(cell.step * stepMinutes)}, ${state}${heat}`;
  };

  return (
    <div
      ref={grid}
      class={onChange ? 'week editable' : 'week'}
      role="grid"
      aria-label="The week's windows"
      aria-describedby={onChange && 'week-help'}
      aria-multiselectable
      aria-readonly={!onChange}
      onKeyDown={onKeyDown}
      onPointerDown={onPointerDown}
      onPointerMove={(event) => isDragging(event) && mark(cellAt(event) ?? marks.current.cursor, marks.current.anchor)}
      onPointerUp={(event) => isDragging(event) && commit()}
      onPointerCancel={() => mark(marks.current.cursor)}
      onFocusOut={({ relatedTarget }) => {
        if (grid.current!.contains(relatedTarget as Node | null)) return;
        marks.current.anchor = undefined;
        redraw({});
      }}
    >
      <div class="hours" aria-hidden>
        {[0, 3, 6, 9, 12, 15, 18, 21].map((hour) => (
          <span>{formatMinute(hour * 60)}</span>
        ))}
      </div>
      {dayNames.map((name, day) => (
        <div class="day" role="row">
          <span role="rowheader">{name}</span>
          <div class="cells">
            {steps.map((step) => (
              <div
                role="gridcell"
                data-day={day}
                data-step={step}
                tabIndex={day === cursor.day && step === cursor.step ? 0 : -1}
                title={describe({ day, step })}
                aria-selected={
                  !!anchor && between(day, anchor.day, cursor.day) && between(step, anchor.step, cursor.step)
                }
                style={{ '--idle': idle[day * 24 + Math.floor(step / 2)] ?? 0 }}
              />
            ))}
            {stretchesOf(shown, day)
              .filter(({ setting }) => isOpen(setting))
              .map(({ from, to, setting }) => (
                <div
                  class={setting.cores ? 'stretch gentle' : 'stretch'}
                  aria-hidden
                  style={{ '--from': from / minutesPerDay, '--to': to / minutesPerDay }}
                >
                  {to - from >= 180 && <span>{`${formatMinute(from)}–${formatMinute(to)}`}</span>}
                  {to - from >= 60 && setting.cores && <span>{describeCores(setting)}</span>}
                </div>
              ))}
          </div>
        </div>
      ))}
    </div>
  );
}
