// Asks PCs whether they have certain programs, and keeps their answers for when they are away.
import { limits } from '@idlegrid/protocol';
import type { KnownPrograms } from '../store/agents.ts';
import type { Agent, Connection } from './agent.ts';
import type { Roster } from './roster.ts';

const nothingKnown: KnownPrograms = { has: [], lacks: [] };

export function programsOf({ offer }: Agent): KnownPrograms {
  return offer?.programs ?? nothingKnown;
}

export class Programs {
  readonly #roster: Roster;
  /** Once an agent has answered, it tells of each change for as long as the connection lasts. */
  readonly #questions = new WeakMap<Connection, Map<string, 'open' | 'answered'>>();

  constructor(roster: Roster) {
    this.#roster = roster;
  }

  /** `again` repeats the question about those that it lacks, since one may have been installed a moment ago. */
  ask(agent: Agent, names: string[], again: boolean): void {
    if (!agent.connection || agent.standing === 'unapproved') return;
    const questions = this.#questions.getOrInsertComputed(agent.connection, () => new Map());
    const isDue = (name: string): boolean =>
      !questions.has(name) || (again && questions.get(name) === 'answered' && programsOf(agent).lacks.includes(name));
    const programs = names.filter(isDue);
    for (const name of programs) questions.set(name, 'open');
    if (programs.length > 0) this.#roster.send(agent, { type: 'look-for', programs });
  }

  /** What it has last said of a program holds now. */
  hasAnswered({ connection }: Agent, name: string): boolean {
    return connection !== undefined && this.#questions.get(connection)?.get(name) === 'answered';
  }

  onAnswer(agent: Agent, answer: KnownPrograms): void {
    const questions = this.#questions.get(agent.connection!);
    if (!questions) return;
    const told = new Set([...answer.has, ...answer.lacks].filter((name) => questions.has(name)));
    for (const name of told) questions.set(name, 'answered');
    const before = programsOf(agent);
    const merge = (side: keyof KnownPrograms): string[] => {
      const names = [...before[side].filter((name) => !told.has(name)), ...told.intersection(new Set(answer[side]))];
      for (const name of names.splice(0, Math.max(0, names.length - limits.programsPerAgent))) questions.delete(name);
      return names;
    };
    const programs = { has: merge('has'), lacks: merge('lacks') };
    if (JSON.stringify(programs) !== JSON.stringify(before))
      this.#roster.change(agent, { offer: { ...agent.offer!, programs } });
  }
}
