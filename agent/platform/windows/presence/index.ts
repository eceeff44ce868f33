// The service hears from a helper in each login. An agent that was started inside a login watches that one itself.
import type { Duplex } from 'node:stream';
import { messageOf } from '@idlegrid/basics';
import type { Check, Platform } from '../../platform.ts';
import { helperFile, installedFile } from '../service/files.ts';
import { helperPipe, isServiceDir, serviceSid } from '../service/names.ts';
import { listenOnPipe, pipeAccess } from '@idlegrid/windows/pipes';
import { ownSessionId } from '@idlegrid/windows/processes';
import { arrivals } from './arrivals.ts';
import { readReports, workingByte } from './helper-line.ts';
import { Logins } from './logins.ts';
import { watchOwnSession, type Senses } from './senses.ts';
import { survey, type Survey } from './sessions.ts';

const workingSurveyMs = 500;
const waitingSurveyMs = 2000;
const mostHelpersPerSession = 4;

export const watchPresence: Platform['watchPresence'] = async (dataDir, onChange, log) => {
  const logins = new Logins();
  let working = false;
  let isClosed = false;
  let lastSurvey: Survey | string;
  let timer: NodeJS.Timeout | undefined;
  let surveying = Promise.resolve();
  let lastComplaint = '';
  const complain = (error: unknown): void => {
    if (messageOf(error) !== lastComplaint) log(`Presence: ${(lastComplaint = messageOf(error))}`);
  };

  const takeSurvey = async (): Promise<void> => {
    const askedAtMs = performance.now();
    try {
      lastSurvey = await survey();
      logins.listed(lastSurvey.logins, lastSurvey.displayRequired, askedAtMs);
    } catch (error) {
      lastSurvey = messageOf(error);
      complain(error);
    }
    clearTimeout(timer);
    if (!isClosed) timer = setTimeout(surveyAgain, working ? workingSurveyMs : waitingSurveyMs);
  };
  const surveyAgain = (): void => {
    surveying = surveying.then(takeSurvey).then(() => (isClosed ? undefined : onChange()));
  };
  const onArrival = (): void => {
    logins.arrived(performance.now());
    onChange();
    surveyAgain();
  };

  const senses = isServiceDir(dataDir)
    ? hearHelpers(logins, onChange, complain)
    : await senseHere(logins, onChange, complain);
  await takeSurvey();
  arrivals.on('arrival', onArrival);
  return {
    read: () => logins.read(performance.now()),
    tune(needs) {
      if (needs.working !== working) senses?.setWorking((working = needs.working));
    },
    check: async () => [checkSessions(lastSurvey), checkHelpers(logins.unwatched(performance.now()))],
    close() {
      isClosed = true;
      clearTimeout(timer);
      arrivals.off('arrival', onArrival);
      senses?.close();
    },
  };
};

/** Waits for the first report, so that the login is not counted as in use for want of one. */
async function senseHere(
  logins: Logins,
  onChange: () => void,
  complain: (error: unknown) => void,
): Promise<Senses | undefined> {
  const sessionId = ownSessionId();
  if (sessionId === 0) return undefined;
  const first = Promise.withResolvers<void>();
  let announce = first.resolve;
  const senses = watchOwnSession((report) => {
    logins.reported(senses, sessionId, report, performance.now());
    announce();
  }, complain);
  const patience = setTimeout(first.resolve, waitingSurveyMs);
  await first.promise;
  clearTimeout(patience);
  announce = onChange;
  return senses;
}

function hearHelpers(logins: Logins, onChange: () => void, onError: (error: unknown) => void): Senses {
  const helpers = new Map<Duplex, number>();
  let order = workingByte.no;
  const listener = listenOnPipe(helperPipe, pipeAccess(serviceSid, 'IU'), {
    onError,
    onConnection(helper, sessionId) {
      const peers = [...helpers.values()].filter((id) => id === sessionId).length;
      if (sessionId === 0 || peers === mostHelpersPerSession) return void helper.destroy();
      helpers.set(helper, sessionId);
      readReports(helper, (report) => {
        logins.reported(helper, sessionId, report, performance.now());
        onChange();
      });
      // Logging off breaks the pipe, which is no news.
      helper.on('error', () => {});
      helper.on('close', () => {
        if (!helpers.delete(helper)) return;
        logins.lost(helper);
        onChange();
      });
      helper.write(order);
    },
  });
  return {
    setWorking(working) {
      order = working ? workingByte.yes : workingByte.no;
      for (const helper of helpers.keys()) helper.write(order);
    },
    close() {
      listener.close();
      for (const helper of helpers.keys()) helper.destroy();
      helpers.clear();
    },
  };
}

function checkSessions(result: Survey | string): Check {
  const name = 'logins';
  const remedy = 'Allow LOCAL SERVICE to query sessions, in the permissions of Remote Desktop Services.';
  if (typeof result === 'string') return { name, ok: false, detail: result, remedy };
  if (result.lockUnknown) return { name, ok: false, detail: 'Windows does not say which are locked', remedy };
  const count = (state: string): number => result.logins.filter((login) => login.state === state).length;
  return { name, ok: true, detail: `${count('open')} open, ${count('locked')} locked, ${count('away')} disconnected` };
}

function checkHelpers(unwatched: number): Check {
  const name = 'login helpers';
  if (unwatched === 0) return { name, ok: true, detail: 'every open login is watched' };
  return {
    name,
    ok: false,
    detail: `${unwatched} of the open logins have none, and count as in use`,
    remedy: `Lock and unlock the PC, or run "${installedFile(helperFile)}" helper. Antivirus programs must allow it.`,
  };
}
