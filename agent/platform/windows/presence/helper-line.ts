// What passes between the service and a login's helper. Any user can write to the pipe, so nothing here trusts it.
import type { Duplex } from 'node:stream';
import type { Report } from './logins.ts';

/** The service sends one of these bytes whenever it starts or stops work. */
export const workingByte = { yes: '1', no: '0' };

const longestLine = 32;
/** A helper sends fifty lines a second at most, and the agent may read some seconds' worth at once. */
const mostLinesPerSecond = 1000;

export function formatReport({ idleMs, fullScreen, microphone }: Report): string {
  return `${idleMs} ${Number(fullScreen)} ${Number(microphone)}\n`;
}

/** Hangs up on anything that is not a report, and on a flood. */
export function readReports(connection: Duplex, onReport: (report: Report) => void): void {
  let rest = '';
  let second = { startMs: 0, lines: 0 };
  connection.setEncoding('latin1').on('data', (text: string) => {
    const lines = (rest + text).split('\n');
    rest = lines.pop()!;
    if (performance.now() - second.startMs > 1000) second = { startMs: performance.now(), lines: 0 };
    second.lines += lines.length;
    if (rest.length > longestLine || second.lines > mostLinesPerSecond) return void connection.destroy();
    for (const line of lines) {
      const match = /^(\d{1,15}) ([01]) ([01])$/.exec(line);
      if (!match) return void connection.destroy();
      onReport({ idleMs: Number(match[1]), fullScreen: match[2] === '1', microphone: match[3] === '1' });
    }
  });
}
