// Windows' structs under their own names. headers.test.ts checks each size and offset.
import { Struct } from './struct.ts';

// Files and security
export const OVERLAPPED = new Struct({
  Internal: 'SIZE_T',
  InternalHigh: 'SIZE_T',
  Pointer: 'PVOID',
  hEvent: 'HANDLE',
});
export const SECURITY_ATTRIBUTES = new Struct({
  nLength: 'DWORD',
  lpSecurityDescriptor: 'LPVOID',
  bInheritHandle: 'BOOL',
});
export const SID_AND_ATTRIBUTES = new Struct({ Sid: 'PSID', Attributes: 'DWORD' });
export const TOKEN_USER = new Struct({ User: SID_AND_ATTRIBUTES });
export const TOKEN_DEFAULT_DACL = new Struct({ DefaultDacl: 'PACL' });
export const SECURITY_CAPABILITIES = new Struct({
  AppContainerSid: 'PSID',
  Capabilities: 'PSID_AND_ATTRIBUTES',
  CapabilityCount: 'DWORD',
  Reserved: 'DWORD',
});
export const TRUSTEE_W = new Struct({
  pMultipleTrustee: 'PTRUSTEE_W',
  MultipleTrusteeOperation: 'int',
  TrusteeForm: 'int',
  TrusteeType: 'int',
  ptstrName: 'LPWSTR',
});
export const EXPLICIT_ACCESS_W = new Struct({
  grfAccessPermissions: 'DWORD',
  grfAccessMode: 'int',
  grfInheritance: 'DWORD',
  Trustee: TRUSTEE_W,
});

// Processes and jobs
export const STARTUPINFOW = new Struct({
  cb: 'DWORD',
  lpReserved: 'LPWSTR',
  lpDesktop: 'LPWSTR',
  lpTitle: 'LPWSTR',
  dwX: 'DWORD',
  dwY: 'DWORD',
  dwXSize: 'DWORD',
  dwYSize: 'DWORD',
  dwXCountChars: 'DWORD',
  dwYCountChars: 'DWORD',
  dwFillAttribute: 'DWORD',
  dwFlags: 'DWORD',
  wShowWindow: 'WORD',
  cbReserved2: 'WORD',
  lpReserved2: 'LPBYTE',
  hStdInput: 'HANDLE',
  hStdOutput: 'HANDLE',
  hStdError: 'HANDLE',
});
export const STARTUPINFOEXW = new Struct({
  StartupInfo: STARTUPINFOW,
  lpAttributeList: 'LPPROC_THREAD_ATTRIBUTE_LIST',
});
export const PROCESS_INFORMATION = new Struct({
  hProcess: 'HANDLE',
  hThread: 'HANDLE',
  dwProcessId: 'DWORD',
  dwThreadId: 'DWORD',
});
export const PROCESSENTRY32W = new Struct({
  dwSize: 'DWORD',
  cntUsage: 'DWORD',
  th32ProcessID: 'DWORD',
  th32DefaultHeapID: 'SIZE_T',
  th32ModuleID: 'DWORD',
  cntThreads: 'DWORD',
  th32ParentProcessID: 'DWORD',
  pcPriClassBase: 'LONG',
  dwFlags: 'DWORD',
  szExeFile: 260,
});
/** Its threads follow it. Each padding stands for a run of members that are not used, two bytes to the unit. */
export const SYSTEM_PROCESS_INFORMATION = new Struct({
  NextEntryOffset: 'DWORD',
  NumberOfThreads: 'DWORD',
  padding1: 36,
  UniqueProcessId: 'HANDLE',
  padding2: 84,
});
export const SYSTEM_THREAD_INFORMATION = new Struct({ padding1: 34, ThreadState: 'DWORD', padding2: 4 });
export const PROCESS_MEMORY_COUNTERS = new Struct({
  cb: 'DWORD',
  PageFaultCount: 'DWORD',
  PeakWorkingSetSize: 'SIZE_T',
  WorkingSetSize: 'SIZE_T',
  QuotaPeakPagedPoolUsage: 'SIZE_T',
  QuotaPagedPoolUsage: 'SIZE_T',
  QuotaPeakNonPagedPoolUsage: 'SIZE_T',
  QuotaNonPagedPoolUsage: 'SIZE_T',
  PagefileUsage: 'SIZE_T',
  PeakPagefileUsage: 'SIZE_T',
});
export const IO_COUNTERS = new Struct({
  ReadOperationCount: 'ULONGLONG',
  WriteOperationCount: 'ULONGLONG',
  OtherOperationCount: 'ULONGLONG',
  ReadTransferCount: 'ULONGLONG',
  WriteTransferCount: 'ULONGLONG',
  OtherTransferCount: 'ULONGLONG',
});
export const JOBOBJECT_BASIC_LIMIT_INFORMATION = new Struct({
  PerProcessUserTimeLimit: 'LARGE_INTEGER',
  PerJobUserTimeLimit: 'LARGE_INTEGER',
  LimitFlags: 'DWORD',
  MinimumWorkingSetSize: 'SIZE_T',
  MaximumWorkingSetSize: 'SIZE_T',
  ActiveProcessLimit: 'DWORD',
  Affinity: 'SIZE_T',
  PriorityClass: 'DWORD',
  SchedulingClass: 'DWORD',
});
export const JOBOBJECT_EXTENDED_LIMIT_INFORMATION = new Struct({
  BasicLimitInformation: JOBOBJECT_BASIC_LIMIT_INFORMATION,
  IoInfo: IO_COUNTERS,
  ProcessMemoryLimit: 'SIZE_T',
  JobMemoryLimit: 'SIZE_T',
  PeakProcessMemoryUsed: 'SIZE_T',
  PeakJobMemoryUsed: 'SIZE_T',
});
export const JOBOBJECT_BASIC_ACCOUNTING_INFORMATION = new Struct({
  TotalUserTime: 'LARGE_INTEGER',
  TotalKernelTime: 'LARGE_INTEGER',
  ThisPeriodTotalUserTime: 'LARGE_INTEGER',
  ThisPeriodTotalKernelTime: 'LARGE_INTEGER',
  TotalPageFaultCount: 'DWORD',
  TotalProcesses: 'DWORD',
  ActiveProcesses: 'DWORD',
  TotalTerminatedProcesses: 'DWORD',
});
export const JOBOBJECT_BASIC_PROCESS_ID_LIST = new Struct({
  NumberOfAssignedProcesses: 'DWORD',
  NumberOfProcessIdsInList: 'DWORD',
  ProcessIdList: 'SIZE_T',
});
export const JOBOBJECT_CPU_RATE_CONTROL_INFORMATION = new Struct({ ControlFlags: 'DWORD', CpuRate: 'DWORD' });
export const JOBOBJECT_BASIC_UI_RESTRICTIONS = new Struct({ UIRestrictionsClass: 'DWORD' });
export const PROCESS_POWER_THROTTLING_STATE = new Struct({
  Version: 'DWORD',
  ControlMask: 'DWORD',
  StateMask: 'DWORD',
});
export const JOBOBJECT_ASSOCIATE_COMPLETION_PORT = new Struct({ CompletionKey: 'PVOID', CompletionPort: 'HANDLE' });

// Sessions
export const LASTINPUTINFO = new Struct({ cbSize: 'DWORD', dwTime: 'DWORD' });
export const WTS_SESSION_INFOW = new Struct({ SessionId: 'DWORD', pWinStationName: 'LPWSTR', State: 'int' });
export const WTSINFOEX_LEVEL1_W = new Struct({
  SessionId: 'DWORD',
  SessionState: 'int',
  SessionFlags: 'LONG',
  WinStationName: 33,
  UserName: 21,
  DomainName: 18,
  LogonTime: 'LARGE_INTEGER',
  ConnectTime: 'LARGE_INTEGER',
  DisconnectTime: 'LARGE_INTEGER',
  LastInputTime: 'LARGE_INTEGER',
  CurrentTime: 'LARGE_INTEGER',
  IncomingBytes: 'DWORD',
  OutgoingBytes: 'DWORD',
  IncomingFrames: 'DWORD',
  OutgoingFrames: 'DWORD',
  IncomingCompressedBytes: 'DWORD',
  OutgoingCompressedBytes: 'DWORD',
});
export const WTSINFOEX_LEVEL_W = new Struct({ WTSInfoExLevel1: WTSINFOEX_LEVEL1_W });
export const WTSINFOEXW = new Struct({ Level: 'DWORD', Data: WTSINFOEX_LEVEL_W });

// Headroom and power
export const MEMORYSTATUSEX = new Struct({
  dwLength: 'DWORD',
  dwMemoryLoad: 'DWORD',
  ullTotalPhys: 'ULONGLONG',
  ullAvailPhys: 'ULONGLONG',
  ullTotalPageFile: 'ULONGLONG',
  ullAvailPageFile: 'ULONGLONG',
  ullTotalVirtual: 'ULONGLONG',
  ullAvailVirtual: 'ULONGLONG',
  ullAvailExtendedVirtual: 'ULONGLONG',
});
export const SYSTEM_POWER_STATUS = new Struct({
  ACLineStatus: 'BYTE',
  BatteryFlag: 'BYTE',
  BatteryLifePercent: 'BYTE',
  padding: 'BYTE',
  BatteryLifeTime: 'DWORD',
  BatteryFullLifeTime: 'DWORD',
});
export const DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS = new Struct({
  Callback: 'PDEVICE_NOTIFY_CALLBACK_ROUTINE',
  Context: 'PVOID',
});
export const REASON_CONTEXT = new Struct({
  Version: 'DWORD',
  Flags: 'DWORD',
  // A union. The other, longer member is not used, but sets its size.
  Reason: new Struct({ SimpleReasonString: 'LPWSTR', padding1: 'PVOID', padding2: 'PVOID' }),
});

// Services
export const SERVICE_TABLE_ENTRYW = new Struct({ lpServiceName: 'LPWSTR', lpServiceProc: 'LPSERVICE_MAIN_FUNCTIONW' });
export const SERVICE_STATUS = new Struct({
  dwServiceType: 'DWORD',
  dwCurrentState: 'DWORD',
  dwControlsAccepted: 'DWORD',
  dwWin32ExitCode: 'DWORD',
  dwServiceSpecificExitCode: 'DWORD',
  dwCheckPoint: 'DWORD',
  dwWaitHint: 'DWORD',
});
export const SC_ACTION = new Struct({ Type: 'int', Delay: 'DWORD' });
export const SERVICE_FAILURE_ACTIONSW = new Struct({
  dwResetPeriod: 'DWORD',
  lpRebootMsg: 'LPWSTR',
  lpCommand: 'LPWSTR',
  cActions: 'DWORD',
  lpsaActions: 'LPSC_ACTION',
});
export const SERVICE_FAILURE_ACTIONS_FLAG = new Struct({ fFailureActionsOnNonCrashFailures: 'BOOL' });
export const SERVICE_DELAYED_AUTO_START_INFO = new Struct({ fDelayedAutostart: 'BOOL' });
export const SERVICE_SID_INFO = new Struct({ dwServiceSidType: 'DWORD' });
export const SERVICE_REQUIRED_PRIVILEGES_INFOW = new Struct({ pmszRequiredPrivileges: 'LPWSTR' });
