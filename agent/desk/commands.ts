import { resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { InvalidArgumentError, type Command } from 'commander';
import { countOf, formatSize, messageOf, parseDuration } from '@idlegrid/basics';
import type { Check, Desk } from '../platform/platform.ts';
import { askAgent, type DeskReply, type DeskRequest, type DeskStatus } from './requests.ts';

interface DeskOptions {
  data?: string;
  json?: boolean;
}

/** The commands of the person at the desk. They talk to the running agent, and need no admin rights. */
export function addDeskCommands(program: Command, desk: Desk): void {
  const command = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .option('--data <folder>', "the running agent's folder (default: the service, or else your own agent)")
      .option('--json', 'print JSON');
  const ask = (request: DeskRequest, { data }: DeskOptions): Promise<DeskReply> =>
    askAgent(desk, data === undefined ? undefined : resolve(data), request);
  const show = async (request: DeskRequest, options: DeskOptions): Promise<void> => {
    const { status } = await ask(request, options);
    print(options.json ? JSON.stringify(status) : describeStatus(status));
  };

  command('status', 'say what this PC is doing, and why').action((options: DeskOptions) =>
    show({ type: 'status' }, options),
  );
  command('pause', 'stop working, for a while or until "resume"')
    .argument('[duration]', 'such as 30m or 2h', duration)
    .action((ms: number | undefined, options: DeskOptions) => show({ type: 'pause', ms }, options));
  command('resume', 'end a pause').action((options: DeskOptions) => show({ type: 'resume' }, options));
  command('free', 'give up the work that is held in memory').action((options: DeskOptions) =>
    show({ type: 'free' }, options),
  );
  command('doctor', 'find what keeps the running agent from working').action(async (options: DeskOptions) => {
    const { checks = [] } = await ask({ type: 'doctor' }, options);
    print(options.json ? JSON.stringify(checks) : describeChecks(checks));
    if (checks.some(({ ok }) => !ok)) process.exitCode = 1;
  });
}

function duration(text: string): number {
  try {
    return Math.max(1, parseDuration(text));
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

function print(text: string): void {
  console.log(stripVTControlCharacters(text));
}

function describeStatus({ name, state, reason, chunks, held, pausedUntil }: DeskStatus): string {
  const doing = state === 'working' ? `working on ${countOf(chunks, 'chunk')}` : state;
  const lines = [`${name ?? 'This PC'} is ${doing}: ${reason.replace(/\.$/, '')}.`];
  if (held) {
    const what = `${countOf(held.records, 'unfinished record')} in ${formatSize(held.memoryBytes)} of memory`;
    lines.push(`It holds ${what}, with no use of the processor. "idlegrid-agent free" gives that up.`);
  }
  if (pausedUntil !== null) lines.push('It is paused. "idlegrid-agent resume" ends the pause.');
  else if (state === 'working') lines.push('"idlegrid-agent pause 2h" keeps this PC to yourself for two hours.');
  return lines.join('\n');
}

function describeChecks(checks: Check[]): string {
  const width = Math.max(...checks.map(({ name }) => name.length));
  const describe = ({ name, ok, detail, remedy }: Check): string =>
    `${ok ? 'ok  ' : 'FAIL'}  ${name.padEnd(width)}  ${detail}${remedy ? `\n${' '.repeat(width + 8)}${remedy}` : ''}`;
  return checks.map(describe).join('\n');
}
