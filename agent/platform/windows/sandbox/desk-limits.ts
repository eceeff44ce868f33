// A job's UI limits keep its processes from the clipboard, the display, other desktops and logging off.
import { messageOf } from '@idlegrid/basics';
import { slowOrders, win32 } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import { systemFile } from '@idlegrid/windows/library';
import { JOBOBJECT_BASIC_UI_RESTRICTIONS, PROCESS_INFORMATION, STARTUPINFOW } from '@idlegrid/windows/structs';
import type { Handle } from '@idlegrid/windows/types';

/** The limits on handles and global atoms are left out: PowerShell and Python do not start under them. */
const deskLimits =
  c.JOB_OBJECT_UILIMIT_READCLIPBOARD |
  c.JOB_OBJECT_UILIMIT_WRITECLIPBOARD |
  c.JOB_OBJECT_UILIMIT_DISPLAYSETTINGS |
  c.JOB_OBJECT_UILIMIT_DESKTOP |
  c.JOB_OBJECT_UILIMIT_EXITWINDOWS;

export function limitDesk(job: Handle): void {
  const limits = JOBOBJECT_BASIC_UI_RESTRICTIONS.encode({ UIRestrictionsClass: deskLimits });
  win32.SetInformationJobObject(job, c.JobObjectBasicUIRestrictions, limits, limits.length);
}

/**
 * The reference says that a job with these limits cannot be nested. But the agent may be in a job, and Node puts each
 * program that it starts in another, and aborts if that fails. So both are tried, on a process that never runs.
 */
export async function whyNoDeskLimits(): Promise<string | undefined> {
  using stack = new DisposableStack();
  try {
    const newJob = (): Handle => stack.adopt(win32.CreateJobObjectW(null, null), win32.CloseHandle);
    const [outer, inner] = [newJob(), newJob()];
    limitDesk(outer);
    const [startup, created] = [STARTUPINFOW.encode({ cb: STARTUPINFOW.size }), PROCESS_INFORMATION.encode({})];
    const flags = c.CREATE_SUSPENDED | c.DETACHED_PROCESS;
    await slowOrders.CreateProcessW(systemFile('cmd.exe'), null, null, null, 0, flags, null, null, startup, created);
    const { hProcess, hThread } = PROCESS_INFORMATION.decode(created);
    for (const handle of [hProcess, hThread]) stack.adopt(handle, win32.CloseHandle);
    stack.defer(() => win32.TerminateProcess(hProcess, 0));
    for (const job of [outer, inner]) win32.AssignProcessToJobObject(job, hProcess);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
