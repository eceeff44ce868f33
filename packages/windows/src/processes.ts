import { slowQuestions, unless, win32 } from './calls.ts';
import { ERROR_NO_MORE_FILES, TH32CS_SNAPPROCESS } from './constants.ts';
import { PROCESSENTRY32W } from './structs.ts';
import { dwordFrom } from './types.ts';

/** Every process of every session, each with the name of its file. */
export async function listProcesses(): Promise<{ id: number; name: string }[]> {
  using stack = new DisposableStack();
  const snapshot = stack.adopt(await slowQuestions.CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0), win32.CloseHandle);
  const entry = PROCESSENTRY32W.encode({ dwSize: PROCESSENTRY32W.size });
  const processes: { id: number; name: string }[] = [];
  unless([ERROR_NO_MORE_FILES], () => {
    for (win32.Process32FirstW(snapshot, entry); ; win32.Process32NextW(snapshot, entry)) {
      const { th32ProcessID, szExeFile } = PROCESSENTRY32W.decode(entry);
      processes.push({ id: th32ProcessID, name: szExeFile });
    }
  });
  return processes;
}

/** Services and other programs that nobody sees are in session 0. */
export function ownSessionId(): number {
  return dwordFrom((out) => win32.ProcessIdToSessionId(process.pid, out));
}
