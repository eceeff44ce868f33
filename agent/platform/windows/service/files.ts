// The files that the installer puts on a PC.
import { dirname, join } from 'node:path';

export const agentFile = 'idlegrid-agent.exe';
/** The same program, marked as one that needs no console. */
export const helperFile = 'idlegrid-helper.exe';
/** A plain Node and the runner's script. Whoever may start that Node can run any script, so users cannot open its folder. */
export const runner = { folder: 'runner', program: 'idlegrid-runner.exe', script: 'runner.cjs' };

export function installedFile(...path: string[]): string {
  return join(dirname(process.execPath), ...path);
}
