// Holds the what-if to the truth. Real agents report an office's idle time. Each week the coordinator forecasts a new
// policy, which is then applied, and the week that follows is counted from what the agents allow themselves.
import { parsePolicy, wallClock, withWindows, type Figures } from '@idlegrid/policy';
import { weekdayOf } from '@idlegrid/policy/calendar';
import { previewPolicy, proposeFor } from '../../coordinator/views/index.ts';
import { controlAgent } from '../../coordinator/writer/index.ts';
import { openOffice, type Office } from './office.ts';
import type { Build, Pc } from './pc.ts';
import { Random } from './random.ts';
import { World } from './world.ts';

/** An agent looks at its PC once a second, which is then once a minute by the calendar. */
const calendarSpeed = 60;
const minuteMs = 60_000 / calendarSpeed;
const [day, week] = [1440, 7 * 1440];
export const coreHoursGoal = 0.05;

const window = (days: string, from: string, to: string, more = '') =>
  `[[default.window]]\ndays = "${days}"\nfrom = "${from}"\nto = "${to}"\n${more}\n`;
const nights = (to: string) => `${window('mon-sun', '18:00', to)}[[default.window]]\ndays = "sat-sun"\n`;

/** `date` gives a day of the week that is about to begin, from 0 for its Monday. */
type Trial = (date: (weekday: number) => string, office: Office) => string | Promise<string>;

export const trials = {
  'any time': () => '',
  '8 cores, nights until 08:30': () => `cores = 8\n${nights('08:30')}`,
  '2 cores, after 45 minutes': () => 'cores = 2\nidle_after = "45m"',
  'lunch at 25%, and evenings': () =>
    window('mon-fri', '12:00', '13:00', 'cores = "25%"\nidle_after = "2m"') + window('mon-sun', '17:00', '22:00'),
  "6 cores, in London's time, with a holiday and a blackout": (date) =>
    `cores = 6\ntimezone = "Europe/London"\nholidays = [${date(2)}]\nblackout = [${date(4)}]\n${nights('09:10')}`,
  'the proposed windows': async (_, { server: { writer } }) => {
    const { proposal } = await proposeFor(writer.grid, parsePolicy('[default]'), null, 1);
    return withWindows('[default]', undefined, proposal!.windows).replace('[default]', '');
  },
} satisfies Record<string, Trial>;

export interface Outcome {
  trial: string;
  forecast: Figures;
  truth: Figures;
}

/** The first week only makes history. */
export async function tryPolicies(seed: number, pcCount: number, names: (keyof typeof trials)[]): Promise<Outcome[]> {
  const world = new World(seed);
  world.calendarSpeed = calendarSpeed;
  // Time passes only in here, and so stands still while a forecast is made.
  const play = async <T>(story: () => Promise<T>): Promise<T> => {
    let result!: T;
    await world.play(async () => void (result = await story()));
    if (world.violation) throw new Error(world.violation);
    return result;
  };
  const builds = Array.from({ length: pcCount }, (_, place) => buildOf(place));
  await using office = await play(() => openOffice(world, builds, { idleAfterMs: 300_000, coresPercent: 100 }, 2));
  const { writer } = office.server;
  const { pcs } = office;
  // People have chance of their own, so that a change to the grid does not change their days.
  const random = new Random(seed);
  const desks = pcs.filter(({ build }) => !build.dedicated).map((pc) => new Desk(world, pc, random));
  await play(async () => {
    await writer.apply((grid) => pcs.forEach(({ name }) => controlAgent(grid, name, { action: 'pools', pools: [] })));
    await liveWeek(world, pcs, desks);
  });

  const outcomes: Outcome[] = [];
  for (const trial of names) {
    const date = (weekday: number) => new Date(world.epochMs + weekday * day * 60_000).toISOString().slice(0, 10);
    const text = `[default]\n${await (trials[trial] as Trial)(date, office)}`;
    const policy = parsePolicy(text);
    const [preview] = await previewPolicy(writer.grid, policy);
    for (const desk of desks) desk.holidays = policy.default.holidays.map(({ firstDay }) => firstDay);
    const truth = await play(async () => {
      await writer.apply(({ fleet }) => fleet.applyPolicy({ text }, 'admin'));
      return liveWeek(world, pcs, desks);
    });
    outcomes.push({ trial, forecast: preview!.forecast!.proposed, truth });
  }
  return outcomes;
}

/** PCs of five sizes, of which a quarter are in a branch six hours away, and one server among forty. */
function buildOf(place: number): Build {
  const timezone = place % 4 === 3 ? 'America/New_York' : 'Europe/Tirane';
  const cores = [4, 12, 4, 8, 2, 16, 4][place % 7]!;
  return { cores, timezone, memoryBytes: 2 ** 34, speed: 1, latencyMs: 1, dedicated: place % 40 === 9 };
}

async function liveWeek({ timeline }: World, pcs: Pc[], desks: Desk[]): Promise<Figures> {
  const truth = { coreHours: 0, returnsToWork: 0 };
  for (let minute = 0; minute < week; minute++) {
    for (const desk of desks) desk.liveMinute(truth);
    await timeline.sleep(minuteMs);
    for (const pc of pcs) truth.coreHours += slotsOf(pc) / 60;
  }
  return truth;
}

function slotsOf(pc: Pc): number {
  return pc.isAwake ? pc.agent.status.slots : 0;
}

/** A PC and its person, whose days differ around habits of their own. Small PCs are put to sleep more often than large. */
class Desk {
  readonly pc: Pc;
  holidays: number[] = [];
  readonly #world: World;
  readonly #random: Random;
  readonly #habits: { comes: number; dayOff: number | undefined; sleepShare: number };
  #today = { date: -1, isThere: [] as boolean[], sleepsAt: -1 };

  constructor(world: World, pc: Pc, random: Random) {
    [this.#world, this.pc, this.#random] = [world, pc, random];
    this.#habits = {
      comes: random.between(450, 555),
      dayOff: random.chance(0.15) ? random.between(0, 4) : undefined,
      sleepShare: random.chance(pc.build.cores <= 4 ? 0.4 : 0.05) ? 0.95 : 0.01,
    };
  }

  liveMinute(truth: Figures): void {
    const { pc } = this;
    const { timeline, epochMs } = this.#world;
    const { day: date, minute } = wallClock(pc.build.timezone!, epochMs)!;
    if (date !== this.#today.date) this.#today = { date, ...this.#plan(date) };
    const isThere = this.#today.isThere[minute]!;
    if (isThere !== pc.isInUse) {
      timeline.after(this.#random.next() * minuteMs, () => {
        if (!isThere) return pc.leave();
        if (slotsOf(pc) > 0) truth.returnsToWork++;
        pc.arrive();
      });
    }
    if (minute !== this.#today.sleepsAt) return;
    // It wakes at 06:30 on the next day that the office is open, before anybody comes.
    const nights = [1, 2, 3, 4].find((ahead) => this.#isWorkday(date + ahead))!;
    void pc.sleep((nights * day + 390 - minute) * minuteMs, true);
  }

  #isWorkday(date: number): boolean {
    return weekdayOf(date) < 5 && !this.holidays.includes(date);
  }

  #plan(date: number): { isThere: boolean[]; sleepsAt: number } {
    const random = this.#random;
    const isThere = Array<boolean>(day).fill(false);
    const weekday = weekdayOf(date);
    const staysAway = !this.#isWorkday(date) || weekday === this.#habits.dayOff;
    if (staysAway || random.chance(0.08)) return { isThere, sleepsAt: -1 };
    const comes = this.#habits.comes + random.between(-25, 25);
    const leaves = comes + (weekday === 4 ? 420 : 520) + random.between(-40, 60);
    const leaveFor = (from: number, minutes: number) => isThere.fill(false, from, from + minutes);
    isThere.fill(true, comes, leaves);
    leaveFor(random.between(705, 780), random.between(25, 70));
    for (const longest of [90, 60, 15, 15, 8, 8])
      leaveFor(random.between(comes + 1, leaves), random.between(0, longest));
    return { isThere, sleepsAt: random.chance(this.#habits.sleepShare) ? leaves + random.between(1, 30) : -1 };
  }
}

export function errorOf({ forecast, truth }: Outcome, measure: keyof Figures): number {
  return forecast[measure] / truth[measure] - 1;
}

export async function measureWhatIf(seed: number, pcCount: number): Promise<boolean> {
  const outcomes = await tryPolicies(seed, pcCount, Object.keys(trials) as (keyof typeof trials)[]);
  for (const outcome of outcomes) {
    const compare = (measure: keyof Figures) =>
      `${outcome.forecast[measure].toFixed(0)} for ${outcome.truth[measure].toFixed(0)} (${(100 * errorOf(outcome, measure)).toFixed(1)}%)`;
    console.log(`${outcome.trial}: core-hours ${compare('coreHours')}, returns ${compare('returnsToWork')}`);
  }
  console.log(`Goal: core-hours within ${100 * coreHoursGoal}%`);
  return outcomes.every((outcome) => Math.abs(errorOf(outcome, 'coreHours')) <= coreHoursGoal);
}
