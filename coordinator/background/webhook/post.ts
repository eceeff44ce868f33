import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { unescape } from 'node:querystring';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@idlegrid/basics';
import { systemAuthorities } from '@idlegrid/basics/authorities';
import { TunnellingAgent } from '@idlegrid/basics/tunnel';

const waitsMs = [0, 1000, 5000, 30_000, 120_000];
const answerWithinMs = 10_000;

/** Tries until it is taken or refused. `onProblem` hears of each failed try, in words that hold no part of the URL but its host. */
export async function post(
  url: URL,
  body: string,
  stopped: AbortSignal,
  onProblem: (problem: string, isLast: boolean) => void,
): Promise<void> {
  for (const waitMs of waitsMs) {
    await sleep(waitMs, undefined, { signal: stopped });
    const answer = await postOnce(url, body, stopped).catch(explain);
    stopped.throwIfAborted();
    const hasAnswered = typeof answer === 'number';
    if (hasAnswered && answer < 300) return;
    const isRefused = hasAnswered && answer < 500 && answer !== 429;
    onProblem(hasAnswered ? `it answered ${answer}` : answer, isRefused || waitMs === waitsMs.at(-1));
    if (isRefused) return;
  }
}

/** Gives the status. */
async function postOnce(url: URL, body: string, stopped: AbortSignal): Promise<number> {
  const isSecure = url.protocol === 'https:';
  const agent = isSecure ? new TunnellingAgent({ ca: systemAuthorities() }, answerWithinMs / 2) : new http.Agent();
  const headers = { 'content-type': 'application/json; charset=utf-8', 'user-agent': 'idlegrid' };
  // Left in the URL, a password with a bare % would make Node throw.
  const auth = url.username || url.password ? unescape(`${url.username}:${url.password}`) : undefined;
  const options = { method: 'POST', path: url.pathname + url.search, auth, headers, agent };
  const request = (isSecure ? https : http).request(url.origin, options).on('error', () => {});
  const signal = AbortSignal.any([stopped, AbortSignal.timeout(answerWithinMs)]);
  try {
    const [response] = (await once(request.end(body), 'response', { signal })) as [IncomingMessage];
    return response.statusCode!;
  } finally {
    request.destroy();
    agent.destroy();
  }
}

function explain(error: NodeJS.ErrnoException): string {
  const { code = '' } = error;
  if (code === 'ABORT_ERR') return 'it gave no answer in time. Does this machine need HTTPS_PROXY?';
  if (!/SELF_SIGNED|^UNABLE_TO_/.test(code)) return messageOf(error) || code;
  return `its certificate is not trusted (${error.message}). If a proxy intercepts TLS, add its authority to this machine's`;
}
