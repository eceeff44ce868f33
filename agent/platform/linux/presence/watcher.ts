import { isDeepStrictEqual } from 'node:util';
import type { DesktopState } from './desktop/desktop.ts';

/** What is known of one display: the agent's own, or a helper's. */
export class Watcher {
  uid: number;
  /** The id of the login that it says it is in. Programs that a user's systemd starts often do not know. */
  login: string | undefined;
  /** Unset while the display cannot be watched. */
  state: DesktopState | undefined;
  /** When an inhibitor was last known of. The wait for idleness starts when the film ends. */
  inhibitedAtMs = -Infinity;

  constructor(uid: number, login?: string) {
    this.uid = uid;
    this.login = login;
  }

  /** Returns whether anything changed. */
  update(state: DesktopState | undefined): boolean {
    const before = this.state;
    if (before?.inhibited) this.inhibitedAtMs = performance.now();
    this.state = state;
    return !isDeepStrictEqual(before, state);
  }
}
