// Stands in for packages/windows/src/library.ts on any system. It shows what the agent asks of Windows, what it
// does when a call fails, and what it forgets to free. It cannot show what Windows would answer.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import koffi from 'koffi';
import * as c from '@idlegrid/windows/constants';
import * as structs from '@idlegrid/windows/structs';
import { wide } from '@idlegrid/windows/types';

export const userSid = 'S-1-5-21-1-2-3-1001';
const freeing = [
  'CloseHandle',
  'CloseDesktop',
  'LocalFree',
  'FreeSid',
  'CoTaskMemFree',
  'WTSFreeMemory',
  'UnregisterWait',
  'DeleteProcThreadAttributeList',
];

export class FakeWindows {
  /** Each call's name and arguments, in order. */
  calls = [];
  /** What has been handed out and not freed, by address. */
  held = new Map();
  containers = new Set();
  processes = [];
  sessionId = 0;
  /** Profiles' folders are made in it. */
  profilesDir = '';
  /** Gives an error code for a call that is to fail. */
  failure = (_name, _args) => undefined;
  #lastError = 0;
  #attributes = new Map();

  /** Calls go to the newest. */
  static current;

  constructor() {
    FakeWindows.current = this;
  }

  /** Memory with a text in it stands for every kind of object. */
  #give(text, details = {}) {
    const memory = wide(text);
    const address = koffi.address(memory);
    this.held.set(address, { text, memory, ...details });
    return address;
  }

  textOf(address) {
    return this.held.get(address).text;
  }

  folderOf(sid) {
    return join(this.profilesDir, sid);
  }

  argsOf(name) {
    return this.calls.filter((call) => call.name === name).map(({ args }) => args);
  }

  end(process, status) {
    process.status ??= status;
    for (const stream of process.streams) stream.end();
    process.onEnd?.();
  }

  #createProcess(token, executable, line, _process, _thread, _inherit, flags, environment, folder, startup, out) {
    if (flags & c.CREATE_SUSPENDED)
      return void structs.PROCESS_INFORMATION.encode({ hProcess: this.#give('trial'), hThread: this.#give('') }).copy(
        out,
      );
    const { lpDesktop } = structs.STARTUPINFOEXW.decode(startup).StartupInfo;
    const handles = (name) =>
      [...new BigUint64Array(this.#attributes.get(name).buffer)].map((handle) => this.held.get(handle));
    const capabilities = this.#attributes.get(c.PROC_THREAD_ATTRIBUTE_SECURITY_CAPABILITIES);
    const {
      AppContainerSid,
      Capabilities,
      CapabilityCount = 0,
    } = capabilities ? structs.SECURITY_CAPABILITIES.decode(capabilities) : {};
    const process = {
      token: token && this.held.get(token),
      executable,
      commandLine: line.toString('utf16le').slice(0, -1),
      environment: environment.toString('utf16le').split('\0'),
      flags,
      folder,
      desktop: lpDesktop ? koffi.decode.string16(lpDesktop) : undefined,
      job: handles(c.PROC_THREAD_ATTRIBUTE_JOB_LIST)[0],
      streams: handles(c.PROC_THREAD_ATTRIBUTE_HANDLE_LIST).map(
        ({ text }) => [...this.held.values()].find((pipe) => pipe.stream && pipe.text === text).stream,
      ),
      container: AppContainerSid && this.textOf(AppContainerSid),
      capabilities: Array.from({ length: CapabilityCount }, (_, at) =>
        this.textOf(structs.SID_AND_ATTRIBUTES.decode(Capabilities, at).Sid),
      ),
    };
    this.processes.push(process);
    structs.PROCESS_INFORMATION.encode({
      hProcess: this.#give('process', { process }),
      hThread: this.#give('thread'),
    }).copy(out);
  }

  #inJob = (job) =>
    this.processes.filter((process) => process.job === this.held.get(job) && process.status === undefined);
  #put = (out, text, details) => void out.writeBigUInt64LE(this.#give(text, details));

  /** A function that is not here succeeds and does nothing. One that gives nothing has succeeded. */
  answers = {
    GetLastError: () => this.#lastError,
    FormatMessageW: () => 0,
    ProcessIdToSessionId: (_, out) => void out.writeUInt32LE(this.sessionId),
    CreateJobObjectW: () => this.#give('job', { messages: [] }),
    GetActiveProcessorCount: (group) => (group === 0 ? this.groupProcessors : 8),
    RegGetValueW: (_root, _key, _name, _flags, _type, out) => (out.write(this.registeredPath, 'utf16le'), 0),
    CreateIoCompletionPort: () => this.#give('port'),
    CreateNamedPipeW: (name) => this.#give(name),
    CreateFileW: (name) => this.#give(name),
    OpenProcessToken: (_, _access, out) => this.#put(out, 'own token'),
    CreateRestrictedToken: (_, flags, _count, sids, ...rest) =>
      this.#put(rest.at(-1), 'restricted token', {
        flags,
        disabled: this.textOf(structs.SID_AND_ATTRIBUTES.decode(sids).Sid),
      }),
    GetTokenInformation: (_, _class, out) => void structs.TOKEN_USER.encode({ User: { Sid: this.#user } }).copy(out),
    ConvertSidToStringSidW: (sid, out) => this.#put(out, koffi.decode.string16(sid)),
    ConvertStringSidToSidW: (text, out) => this.#put(out, text),
    ConvertStringSecurityDescriptorToSecurityDescriptorW: (sddl, _, out) => this.#put(out, sddl),
    GetSecurityDescriptorDacl: (descriptor, _, out) => void out.writeBigUInt64LE(descriptor),
    SetNamedSecurityInfoW: (path, ...rest) => void this.access.set(koffi.decode.string16(path), this.textOf(rest[4])),
    GetSecurityInfo: (...args) => {
      args[5].writeBigUInt64LE(1n);
      this.#put(args[7], 'descriptor');
    },
    SetEntriesInAclW: (_, entry, _old, out) => {
      const { Trustee, grfAccessPermissions } = structs.EXPLICIT_ACCESS_W.decode(entry);
      this.granted.push({ sid: this.textOf(Trustee.ptstrName), rights: grfAccessPermissions });
      this.#put(out, 'list');
    },
    CreateAppContainerProfile: (name, ...rest) => {
      if (this.containers.has(name)) return (0x8007_0000 + c.ERROR_ALREADY_EXISTS) | 0;
      this.containers.add(name);
      return this.#put(rest.at(-1), `S-1-15-2-${name}`);
    },
    DeleteAppContainerProfile: (name) => void this.containers.delete(name),
    DeriveAppContainerSidFromAppContainerName: (name, out) => this.#put(out, `S-1-15-2-${name}`),
    AppContainerRegisterSid: (sid) => void this.containers.add(this.textOf(sid)),
    AppContainerUnregisterSid: (sid) => void this.containers.delete(this.textOf(sid)),
    GetAppContainerFolderPath: (sid, out) => {
      mkdirSync(this.folderOf(sid), { recursive: true });
      this.#put(out, this.folderOf(sid));
    },
    GetUserObjectInformationW: (_object, _kind, out) => void wide('Service-0x0-3e5$').copy(out),
    CreateDesktopW: (name, ...rest) =>
      this.#give(name, { sddl: this.textOf(structs.SECURITY_ATTRIBUTES.decode(rest.at(-1)).lpSecurityDescriptor) }),
    IsProcessInJob: (process, _job, out) => void out.writeUInt32LE(Number(this.held.get(process).id === 8)),
    InitializeProcThreadAttributeList: (list, _count, _flags, size) => {
      this.#attributes.clear();
      if (list) return void this.held.set(list, { text: 'attribute list' });
      size.writeUInt32LE(64);
      return this.#fail(c.ERROR_INSUFFICIENT_BUFFER);
    },
    UpdateProcThreadAttribute: (_list, _flags, name, value) => void this.#attributes.set(name, value),
    CreateProcessW: (...args) => this.#createProcess(undefined, ...args),
    CreateProcessAsUserW: (...args) => this.#createProcess(...args),
    RegisterWaitForSingleObject: (out, handle, callback, context) => {
      this.#put(out, 'wait');
      this.held.get(handle).process.onEnd = () => setImmediate(() => callback(context));
    },
    GetExitCodeProcess: (handle, out) => void out.writeUInt32LE(this.held.get(handle).process.status),
    SetInformationJobObject: (job, kind, information) => {
      if (kind === c.JobObjectExtendedLimitInformation)
        this.held.get(job).limits = structs.JOBOBJECT_EXTENDED_LIMIT_INFORMATION.decode(information);
      else if (kind === c.JobObjectCpuRateControlInformation)
        this.held.get(job).cpuRate = structs.JOBOBJECT_CPU_RATE_CONTROL_INFORMATION.decode(information);
      else if (kind === c.JobObjectBasicUIRestrictions) this.held.get(job).uiLimits = information.readUInt32LE();
      else
        this.held.get(structs.JOBOBJECT_ASSOCIATE_COMPLETION_PORT.decode(information).CompletionPort).job =
          this.held.get(job);
    },
    TerminateJobObject: (job, status) => this.#inJob(job).forEach((process) => this.end(process, status)),
    QueryInformationJobObject: (job, kind, out) => {
      const accounts = { ActiveProcesses: this.#inJob(job).length, TotalUserTime: 30_000, TotalKernelTime: 20_000 };
      if (kind === c.JobObjectBasicAccountingInformation)
        structs.JOBOBJECT_BASIC_ACCOUNTING_INFORMATION.encode(accounts).copy(out);
      if (kind === c.JobObjectBasicProcessIdList)
        structs.JOBOBJECT_BASIC_PROCESS_ID_LIST.encode({ NumberOfProcessIdsInList: 1, ProcessIdList: 8 }).copy(out);
    },
    OpenProcess: (_access, _inherit, id) => this.#give('opened process', { id }),
    GetQueuedCompletionStatus: (port, out, _key, detail) => {
      const [message, processId = 0] = [this.held.get(port).job.messages.shift()].flat();
      detail.writeUInt32LE(processId);
      return message === undefined ? this.#fail(c.WAIT_TIMEOUT) : void out.writeUInt32LE(message);
    },
  };
  registeredPath = '';
  /** Of its eight, those in the first group. */
  groupProcessors = 8;
  #user = wide(userSid);
  /** The SDDL of each path that has been given one. */
  access = new Map();
  /** The entries that have been added to some object's list. */
  granted = [];

  #fail(code) {
    this.#lastError = code;
    return 0;
  }

  call(name, resultType, args) {
    if (freeing.includes(name)) return this.free(args[0]);
    const statusIsResult = ['HRESULT', 'NTSTATUS', 'LSTATUS', 'ERROR_CODE'].includes(resultType);
    if (!['DWORD', 'PVOID'].includes(resultType)) {
      this.calls.push({ name, args });
      const code = this.failure(name, args);
      if (code !== undefined)
        return !statusIsResult ? this.#fail(code) : resultType === 'HRESULT' ? (0x8007_0000 + code) | 0 : code;
    }
    return this.answers[name]?.(...args) ?? (statusIsResult ? 0 : 1);
  }

  free(address) {
    const object = this.held.get(address);
    if (!object) throw new Error('Freed twice, or never given.');
    if (object.limits?.BasicLimitInformation.LimitFlags & c.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
      this.answers.TerminateJobObject(address, 1);
    this.held.delete(address);
    return 1;
  }
}

export const systemFile = (name) => `C:\\Windows\\System32\\${name}`;
export const register = (_signature, callback) => callback;
export const addressOf = () => 1n;

export function bind(_library, name, [resultType]) {
  const call = (...args) => FakeWindows.current.call(name, resultType, args);
  return Object.assign(call, { async: (...args) => setImmediate(() => args.at(-1)(null, call(...args.slice(0, -1)))) });
}

export function streamOf(pipe) {
  const windows = FakeWindows.current;
  const stream = new PassThrough({ destroy: (error, done) => (windows.free(pipe), done(error)) });
  return (windows.held.get(pipe).stream = stream);
}
