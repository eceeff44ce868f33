// The desk channel carries one line of JSON each way.
import type { Duplex } from 'node:stream';
import * as z from 'zod';
import { GridError } from '@idlegrid/basics';
import type { Status } from '../core/status.ts';
import type { Check, Desk } from '../platform/platform.ts';

export const DeskRequest = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['status', 'resume', 'free', 'doctor']) }),
  /** Without `ms`, until it is resumed. */
  z.object({
    type: z.literal('pause'),
    ms: z
      .number()
      .positive()
      .max(366 * 86_400_000, 'a pause may be 366d at most')
      .optional(),
  }),
]);
export type DeskRequest = z.infer<typeof DeskRequest>;

export interface DeskStatus extends Status {
  name: string | null;
  /** In milliseconds since 1970. */
  pausedUntil: number | 'resumed' | null;
}

export interface DeskReply {
  status: DeskStatus;
  /** For doctor. */
  checks?: Check[];
}

const requestLength = 1024;
const requestMs = 5000;
const mostConnections = 32;

/** Any user of the PC may connect, so each gets little room and little time. */
export function answerDesk(answer: (request: DeskRequest) => Promise<DeskReply>): (connection: Duplex) => void {
  let connections = 0;
  return (connection) => {
    connection.on('error', () => {});
    if (connections >= mostConnections) return void connection.destroy();
    connections++;
    const drop = (): NodeJS.Timeout => setTimeout(() => connection.destroy(), requestMs).unref();
    let timer = drop();
    connection.once('close', () => {
      connections--;
      clearTimeout(timer);
    });
    void readLine(connection, requestLength)
      .then((line) => {
        clearTimeout(timer);
        const request = DeskRequest.safeParse(JSON.parse(line));
        if (!request.success) throw new GridError(`The agent refuses that: ${request.error.issues[0]!.message}.`);
        return answer(request.data);
      })
      .catch((error: unknown) => ({ error: error instanceof GridError ? error.message : 'The agent cannot do that.' }))
      .then((reply) => {
        timer = drop();
        connection.end(`${JSON.stringify(reply)}\n`);
      });
  };
}

export async function askAgent(desk: Desk, dataDir: string | undefined, request: DeskRequest): Promise<DeskReply> {
  const connection = await desk.connect(dataDir);
  const patienceMs = request.type === 'doctor' ? 420_000 : 15_000;
  const timer = setTimeout(() => connection.destroy(), patienceMs);
  try {
    connection.write(`${JSON.stringify(request)}\n`);
    const reply = JSON.parse(await readLine(connection, 2 ** 20)) as DeskReply | { error: string };
    if ('error' in reply) throw new GridError(reply.error);
    return reply;
  } finally {
    clearTimeout(timer);
    connection.destroy();
  }
}

function readLine(connection: Duplex, mostLength: number): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = '';
    const fail = (): void => reject(new GridError('The agent gave no answer. Restart it if this goes on.'));
    const read = (more: string): void => {
      text += more;
      if (!text.includes('\n') && text.length <= mostLength) return;
      connection.off('data', read);
      if (text.length > mostLength) fail();
      else resolve(text.slice(0, text.indexOf('\n')));
    };
    connection.setEncoding('utf8').on('data', read).on('error', fail).on('close', fail);
  });
}
