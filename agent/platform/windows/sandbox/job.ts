// A job object: Windows' hold on a process tree. The tree dies with the job's last handle, which is the agent's.
import { unless, win32 } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import * as structs from '@idlegrid/windows/structs';
import { hasReadyThread } from '@idlegrid/windows/threads';
import { dwordFrom, type Handle } from '@idlegrid/windows/types';

const mostProcesses = 128;
const ticksPerMs = 10_000;
/** The CPU rate of all the PC's processors. */
const wholeRate = 10_000;

export class Job implements Disposable {
  readonly handle: Handle;
  readonly #port: Handle;
  readonly #memoryBytes: number;
  readonly #handles: DisposableStack;
  #priorityClass: number | undefined;
  #affinity: number | undefined;
  #isCapped = false;
  #isKilled = false;
  #exceeded: 'memory' | 'processes' | undefined;

  constructor(memoryBytes: number, priorityClass: number) {
    using stack = new DisposableStack();
    this.#memoryBytes = memoryBytes;
    this.handle = stack.adopt(win32.CreateJobObjectW(null, null), win32.CloseHandle);
    this.#port = stack.adopt(win32.CreateIoCompletionPort(c.INVALID_HANDLE_VALUE, null, 0, 1), win32.CloseHandle);
    const port = structs.JOBOBJECT_ASSOCIATE_COMPLETION_PORT.encode({ CompletionPort: this.#port });
    win32.SetInformationJobObject(this.handle, c.JobObjectAssociateCompletionPortInformation, port, port.length);
    // The reference says that fixing the class takes a privilege. Without it, the class is still inherited.
    if (!unless([c.ERROR_PRIVILEGE_NOT_HELD], () => this.#limit(priorityClass))) this.#limit(undefined);
    this.#handles = stack.move();
  }

  /** No flag lets a process break away. */
  #limit(priorityClass: number | undefined): number {
    const limits = structs.JOBOBJECT_EXTENDED_LIMIT_INFORMATION.encode({
      BasicLimitInformation: {
        LimitFlags:
          c.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
          c.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION |
          c.JOB_OBJECT_LIMIT_JOB_MEMORY |
          c.JOB_OBJECT_LIMIT_ACTIVE_PROCESS |
          (this.#affinity === undefined ? 0 : c.JOB_OBJECT_LIMIT_AFFINITY) |
          (priorityClass === undefined ? 0 : c.JOB_OBJECT_LIMIT_PRIORITY_CLASS),
        ActiveProcessLimit: mostProcesses,
        Affinity: this.#affinity ?? 0,
        PriorityClass: priorityClass ?? 0,
      },
      JobMemoryLimit: this.#memoryBytes,
    });
    const done = win32.SetInformationJobObject(this.handle, c.JobObjectExtendedLimitInformation, limits, limits.length);
    this.#priorityClass = priorityClass;
    return done;
  }

  /** Holds it to a share of all the PC's processors. False where Windows refuses. */
  capCpu(share: number): boolean {
    if (share >= 1 ? !this.#isCapped : this.#isKilled) return true;
    const rate = structs.JOBOBJECT_CPU_RATE_CONTROL_INFORMATION.encode({
      ControlFlags: c.JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | c.JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP,
      CpuRate: Math.min(wholeRate, Math.max(1, Math.floor(share * wholeRate))),
    });
    try {
      win32.SetInformationJobObject(this.handle, c.JobObjectCpuRateControlInformation, rate, rate.length);
    } catch {
      return false;
    }
    this.#isCapped = share < 1;
    return true;
  }

  /** Keeps it on some processors, which none of its processes can change. */
  pin(affinity: number | undefined): void {
    if (affinity === this.#affinity) return;
    this.#affinity = affinity;
    this.#limit(this.#priorityClass);
  }

  kill(): void {
    win32.TerminateJobObject(this.handle, 1);
    this.#isKilled = true;
    // Its threads could not run to their end while it is over its cap.
    this.capCpu(1);
    // A thread must run once more to die, and on a busy PC an idle one waits seconds for that, holding its memory.
    unless([c.ERROR_PRIVILEGE_NOT_HELD], () => this.#limit(c.NORMAL_PRIORITY_CLASS));
  }

  /** Acts on what Windows has posted, and names a limit that was hit. Windows only fails the call that hits one. */
  readMessages(): 'memory' | 'processes' | undefined {
    const [message, key, detail] = [Buffer.alloc(4), Buffer.alloc(8), Buffer.alloc(8)];
    while (unless([c.WAIT_TIMEOUT], () => win32.GetQueuedCompletionStatus(this.#port, message, key, detail, 0))) {
      const kind = message.readUInt32LE();
      if (kind === c.JOB_OBJECT_MSG_JOB_MEMORY_LIMIT) this.#exceeded ??= 'memory';
      if (kind === c.JOB_OBJECT_MSG_ACTIVE_PROCESS_LIMIT) this.#exceeded ??= 'processes';
      if (kind === c.JOB_OBJECT_MSG_NEW_PROCESS) this.#unthrottle(detail.readUInt32LE());
    }
    return this.#exceeded;
  }

  /** Windows takes idle priority for a wish to save power, and keeps such a process on the slow cores. */
  #unthrottle(id: number): void {
    try {
      using stack = new DisposableStack();
      const access = c.PROCESS_SET_INFORMATION | c.PROCESS_QUERY_LIMITED_INFORMATION;
      const process = stack.adopt(win32.OpenProcess(access, 0, id), win32.CloseHandle);
      // The id may be a stranger's by now.
      if (!dwordFrom((out) => win32.IsProcessInJob(process, this.handle, out))) return;
      const state = structs.PROCESS_POWER_THROTTLING_STATE.encode({
        Version: c.PROCESS_POWER_THROTTLING_CURRENT_VERSION,
        ControlMask: c.PROCESS_POWER_THROTTLING_EXECUTION_SPEED,
        StateMask: 0,
      });
      win32.SetProcessInformation(process, c.ProcessPowerThrottling, state, state.length);
    } catch {
      // The process has ended, or this Windows is too old to throttle.
    }
  }

  /** The time includes that of processes that have ended. */
  accounts(): { processes: number; cpuMs: number } {
    const accounts = structs.JOBOBJECT_BASIC_ACCOUNTING_INFORMATION.from((out) =>
      win32.QueryInformationJobObject(this.handle, c.JobObjectBasicAccountingInformation, out, out.length, null),
    );
    const ticks = Number(accounts.TotalUserTime) + Number(accounts.TotalKernelTime);
    return { processes: accounts.ActiveProcesses, cpuMs: ticks / ticksPerMs };
  }

  memoryBytes(): number {
    return this.processIds().reduce((sum, id) => sum + heldBy(id), 0);
  }

  /** Microsoft may withdraw the call behind this. Timeouts then count all the time, which is no reason to stop. */
  wantsCpu(): boolean {
    try {
      return hasReadyThread(this.processIds());
    } catch {
      return false;
    }
  }

  processIds(): number[] {
    const header = structs.JOBOBJECT_BASIC_PROCESS_ID_LIST;
    const list = Buffer.alloc(header.size + mostProcesses * 8);
    unless([c.ERROR_MORE_DATA], () =>
      win32.QueryInformationJobObject(this.handle, c.JobObjectBasicProcessIdList, list, list.length, null),
    );
    const firstId = header.offsetOf('ProcessIdList');
    const count = header.decode(list).NumberOfProcessIdsInList;
    return Array.from({ length: count }, (_, index) => list.readUInt32LE(firstId + index * 8));
  }

  [Symbol.dispose](): void {
    this.#handles.dispose();
  }
}

/** A process that has just ended holds nothing. */
function heldBy(id: number): number {
  const bytes = unless([c.ERROR_INVALID_PARAMETER, c.ERROR_ACCESS_DENIED], () => {
    using stack = new DisposableStack();
    const access = c.PROCESS_QUERY_LIMITED_INFORMATION | c.PROCESS_VM_READ;
    const process = stack.adopt(win32.OpenProcess(access, 0, id), win32.CloseHandle);
    const counters = structs.PROCESS_MEMORY_COUNTERS.from((out) =>
      win32.K32GetProcessMemoryInfo(process, out, out.length),
    );
    // The working set counts shared code, and the commit charge counts pages that were never touched.
    return Math.min(Number(counters.WorkingSetSize), Number(counters.PagefileUsage));
  });
  return bytes ?? 0;
}
