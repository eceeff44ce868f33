// Watches the session that this process is in: input, full-screen programs and the microphone.
import { uptime } from 'node:os';
import { slowQuestions, unless, win32 } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import { readQword, subkeysOf } from '@idlegrid/windows/registry';
import { LASTINPUTINFO } from '@idlegrid/windows/structs';
import { InputClock } from './input-clock.ts';
import type { Report } from './logins.ts';

/** Windows' timers round this up to 31 ms. */
const workingPollMs = 20;
const waitingPollMs = 1000;
const reportEveryMs = 2000;
const fullScreenStates = [c.QUNS_BUSY, c.QUNS_RUNNING_D3D_FULL_SCREEN, c.QUNS_PRESENTATION_MODE];
const microphoneKey = 'Software\\Microsoft\\Windows\\CurrentVersion\\CapabilityAccessManager\\ConsentStore\\microphone';
const msFrom1601To1970 = 11_644_473_600_000;

export interface Senses {
  /** Also reports at once. */
  setWorking(working: boolean): void;
  close(): void;
}

/** Where a sense fails the reports stop, which counts as in use. */
export function watchOwnSession(onReport: (report: Report) => void, onError: (error: unknown) => void): Senses {
  const clock = new InputClock();
  let activity: { fullScreen: boolean; microphone: boolean } | undefined;
  let isClosed = false;

  const pollInput = (mustReport: boolean): void => {
    try {
      const { dwTime } = LASTINPUTINFO.from(win32.GetLastInputInfo, { cbSize: LASTINPUTINFO.size });
      const hadInput = clock.observe(dwTime, win32.GetTickCount(), performance.now());
      if (activity && (hadInput || mustReport)) onReport({ idleMs: clock.idleMs(performance.now()), ...activity });
    } catch (error) {
      onError(error);
    }
  };
  const pollActivity = async (): Promise<void> => {
    try {
      activity = { fullScreen: await isFullScreen(), microphone: isMicrophoneOn() };
    } catch (error) {
      activity = undefined;
      onError(error);
    }
    if (isClosed) return;
    pollInput(true);
    activityTimer = setTimeout(() => void pollActivity(), reportEveryMs);
  };

  let activityTimer = setTimeout(() => void pollActivity());
  let inputTimer = setInterval(pollInput, waitingPollMs, false);
  return {
    setWorking(working) {
      clearInterval(inputTimer);
      inputTimer = setInterval(pollInput, working ? workingPollMs : waitingPollMs, false);
      pollInput(true);
    },
    close() {
      isClosed = true;
      clearInterval(inputTimer);
      clearTimeout(activityTimer);
    },
  };
}

async function isFullScreen(): Promise<boolean> {
  const state = Buffer.alloc(4);
  // It fails where no shell runs, and then only input can tell.
  await slowQuestions.SHQueryUserNotificationState(state).catch(() => state.fill(0));
  return fullScreenStates.includes(state.readUInt32LE());
}

/** Windows notes when each program last took and released the microphone. */
function isMicrophoneOn(): boolean {
  const bootedAtMs = Date.now() - uptime() * 1000;
  const programs = [microphoneKey, `${microphoneKey}\\NonPackaged`].flatMap((parent) =>
    subkeysOf(c.HKEY_CURRENT_USER, parent).map((name) => `${parent}\\${name}`),
  );
  return programs.some((key) => {
    const read = (name: string): bigint | undefined =>
      unless([c.ERROR_ACCESS_DENIED], () => readQword(c.HKEY_CURRENT_USER, key, name));
    return read('LastUsedTimeStop') === 0n && isSince(read('LastUsedTimeStart') ?? 0n, bootedAtMs);
  });
}

/** A power cut during a call leaves the microphone marked as taken for ever. */
function isSince(fileTime: bigint, epochMs: number): boolean {
  return Number(fileTime / 10_000n) - msFrom1601To1970 >= epochMs;
}
