import { minutesPerDay } from '../calendar.ts';
import { minutesPerWeek } from '../week.ts';

const workdays = [0, 1, 2, 3, 4];
const weekend = [5, 6];

/** Sums by the time of the week, in even steps, and by column. Minutes count from midnight before Monday, and wrap. */
export class WeekTable {
  readonly stepMinutes: number;
  readonly #columns: number;
  readonly #sums: Float32Array;

  constructor(stepMinutes: number, columns: number, stored: number[] = []) {
    this.stepMinutes = stepMinutes;
    this.#columns = columns;
    this.#sums = new Float32Array((minutesPerWeek / stepMinutes) * columns);
    this.#sums.set(stored);
  }

  add(minute: number, column: number, amount: number): void {
    this.#sums[this.#rowAt(minute) + column]! += amount;
  }

  /** Shares the amount among that time of every workday, or of both days of the weekend. */
  addToLikeDays(minute: number, column: number, amount: number): void {
    const day = Math.floor(wrapped(minute) / minutesPerDay);
    const days = weekend.includes(day) ? weekend : workdays;
    for (const other of days) this.add(minute + (other - day) * minutesPerDay, column, amount / days.length);
  }

  /** The sum of that step's columns, each times its weight. */
  at(minute: number, weights: readonly number[] = [1]): number {
    const row = this.#rowAt(minute);
    let sum = 0;
    for (let column = 0; column < this.#columns; column++) sum += this.#sums[row + column]! * weights[column]!;
    return sum;
  }

  scaleHour(hour: number, factor: number): void {
    const perHour = (60 / this.stepMinutes) * this.#columns;
    for (let place = hour * perHour; place < (hour + 1) * perHour; place++) this.#sums[place]! *= factor;
  }

  toJSON(): number[] {
    return Array.from(this.#sums, (sum) => Math.round(sum * 10_000) / 10_000);
  }

  #rowAt(minute: number): number {
    return Math.floor(wrapped(minute) / this.stepMinutes) * this.#columns;
  }
}

function wrapped(minute: number): number {
  return ((minute % minutesPerWeek) + minutesPerWeek) % minutesPerWeek;
}
