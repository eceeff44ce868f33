/**
 * Times the last input. Windows stamps it with a 32-bit tick that wraps after 49 days and can go backwards,
 * so the stamp gives an age only at the first reading. After that, any change in it is input now.
 */
export class InputClock {
  #last: { stamp: number; atMs: number } | undefined;

  /** Says whether there has been input since the reading before. */
  observe(stamp: number, tick: number, nowMs: number): boolean {
    if (stamp === this.#last?.stamp) return false;
    // A stamp that seems to lie ahead of the tick has no age.
    const ageMs = this.#last ? 0 : Math.max(0, (tick - stamp) | 0);
    this.#last = { stamp, atMs: nowMs - ageMs };
    return true;
  }

  idleMs(nowMs: number): number {
    return Math.round(nowMs - (this.#last?.atMs ?? nowMs));
  }
}
