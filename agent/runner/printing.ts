import { Readable, Writable } from 'node:stream';
import { limits } from '@idlegrid/protocol/limits';
import { LogAllowance } from './log-allowance.ts';

/** Gives the task standard streams of its own, which `console` uses too. The real ones belong to the agent. */
export function capturePrinting(log: (text: string) => void): void {
  const allowance = new LogAllowance();
  const write = (written: Buffer | string, _encoding: string, done: () => void): void => {
    const text = written.toString();
    const cut = text.length > limits.logMessageLength ? `${text.slice(0, limits.logMessageLength - 2)}…\n` : text;
    const admitted = allowance.admit(cut, performance.now());
    if (admitted) log(admitted);
    done();
  };
  // With its `fd`, a stream can still be handed to a child process or a logging library.
  const output = (fd: number): Writable => Object.assign(new Writable({ write, decodeStrings: false }), { fd });
  const streams = { stdin: Readable.from([]), stdout: output(1), stderr: output(2) };
  for (const [name, value] of Object.entries(streams)) Object.defineProperty(process, name, { value });
}
