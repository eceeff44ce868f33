// Creates a process that is inside its job, and its container, from its first instruction.
import type { Duplex } from 'node:stream';
import { serviceSid } from '../service/names.ts';
import { slowOrders, unless, win32 } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import { pipeToChild } from '@idlegrid/windows/pipes';
import { daclOf, ownToken, ownUserSid, sidOf } from '@idlegrid/windows/security';
import { PROCESS_INFORMATION, SID_AND_ATTRIBUTES, STARTUPINFOEXW, TOKEN_DEFAULT_DACL } from '@idlegrid/windows/structs';
import { dwordFrom, handleList, pointerFrom, wide, wideList, type Handle } from '@idlegrid/windows/types';
import { capabilitiesOf, type Container } from './container.ts';

export interface Launch {
  executable: string;
  commandLine: string;
  environment: string[];
  folder: string;
  /** The priority class, and whether it has a console. */
  flags: number;
  job: Handle;
  /** Without one, the process gets the agent's token, less what makes it the agent's. */
  container: Container | undefined;
  /** As STATION\DESKTOP. Without one, the process gets the agent's. */
  desktop: string | undefined;
  network: boolean;
  /** The capabilities that open the agent's files to its container. */
  shared: string[];
}

export interface Child {
  handle: Handle;
  stdin: Duplex;
  stdout: Duplex;
  stderr: Duplex;
}

export async function createProcess(launch: Launch): Promise<Child> {
  using stack = new DisposableStack();
  using unstarted = new DisposableStack();
  const pipe = (child: 'reads' | 'writes'): ReturnType<typeof pipeToChild> =>
    unstarted.adopt(pipeToChild(stack, child), ({ ours }) => ours.destroy());
  const [stdin, stdout, stderr] = [pipe('reads'), pipe('writes'), pipe('writes')];

  const attributes = new Map([
    [c.PROC_THREAD_ATTRIBUTE_HANDLE_LIST, handleList([stdin.theirs, stdout.theirs, stderr.theirs])],
    [c.PROC_THREAD_ATTRIBUTE_JOB_LIST, handleList([launch.job])],
  ]);
  if (launch.container) {
    attributes.set(
      c.PROC_THREAD_ATTRIBUTE_SECURITY_CAPABILITIES,
      capabilitiesOf(stack, launch.container, launch.network, launch.shared),
    );
  }
  const startup = STARTUPINFOEXW.encode({
    StartupInfo: {
      cb: STARTUPINFOEXW.size,
      lpDesktop: launch.desktop === undefined ? null : wide(launch.desktop),
      dwFlags: c.STARTF_USESTDHANDLES | c.STARTF_FORCEOFFFEEDBACK,
      hStdInput: stdin.theirs,
      hStdOutput: stdout.theirs,
      hStdError: stderr.theirs,
    },
    lpAttributeList: attributeList(stack, attributes),
  });
  const flags = launch.flags | c.EXTENDED_STARTUPINFO_PRESENT | c.CREATE_UNICODE_ENVIRONMENT;
  const [line, environment, created] = [
    wide(launch.commandLine),
    wideList(launch.environment),
    PROCESS_INFORMATION.encode({}),
  ];
  const args = [launch.executable, line, null, null, 1, flags, environment, launch.folder, startup, created] as const;
  await (launch.container
    ? slowOrders.CreateProcessW(...args)
    : slowOrders.CreateProcessAsUserW(lesserToken(stack), ...args));

  const { hProcess, hThread } = PROCESS_INFORMATION.decode(created);
  win32.CloseHandle(hThread);
  unstarted.move();
  return { handle: hProcess, stdin: stdin.ours, stdout: stdout.ours, stderr: stderr.ours };
}

function attributeList(stack: DisposableStack, attributes: Map<number, Buffer>): Buffer {
  const size = Buffer.alloc(8);
  unless([c.ERROR_INSUFFICIENT_BUFFER], () => win32.InitializeProcThreadAttributeList(null, attributes.size, 0, size));
  const list = Buffer.alloc(size.readUInt32LE());
  win32.InitializeProcThreadAttributeList(list, attributes.size, 0, size);
  // The list holds only the addresses of its values.
  stack.adopt(attributes, () => win32.DeleteProcThreadAttributeList(list));
  for (const [name, value] of attributes)
    win32.UpdateProcThreadAttribute(list, 0, name, value, value.length, null, null);
  return list;
}

/** No privileges, and not the service's SID, which alone opens the credential. */
function lesserToken(stack: DisposableStack): Handle {
  const own = ownToken(stack, c.TOKEN_DUPLICATE | c.TOKEN_QUERY | c.TOKEN_ASSIGN_PRIMARY | c.TOKEN_ADJUST_DEFAULT);
  const disabled = SID_AND_ATTRIBUTES.encode({ Sid: sidOf(stack, serviceSid) });
  const token = pointerFrom((out) =>
    win32.CreateRestrictedToken(own, c.DISABLE_MAX_PRIVILEGE, 1, disabled, 0, null, 0, null, out),
  );
  stack.adopt(token, win32.CloseHandle);
  // What a service creates is by default open only to that SID, so the process could not reopen its own objects.
  const sddl = `D:(A;;GA;;;${ownUserSid()})(A;;GA;;;${serviceSid})(A;;GA;;;SY)`;
  const dacl = TOKEN_DEFAULT_DACL.encode({ DefaultDacl: daclOf(stack, sddl) });
  win32.SetTokenInformation(token, c.TokenDefaultDacl, dacl, dacl.length);
  return token;
}

export function exitStatusOf({ handle }: Child): number {
  return dwordFrom((out) => win32.GetExitCodeProcess(handle, out));
}
