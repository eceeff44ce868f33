// Windows' constants under their own names. headers.test.ts checks each value.
export const INVALID_HANDLE_VALUE = 0xffff_ffff_ffff_ffffn;
export const INFINITE = 0xffff_ffff;
export const FORMAT_MESSAGE_IGNORE_INSERTS = 0x200;
export const FORMAT_MESSAGE_FROM_SYSTEM = 0x1000;
export const EVENTLOG_ERROR_TYPE = 1;

export const NO_ERROR = 0;
export const ERROR_FILE_NOT_FOUND = 2;
export const ERROR_PATH_NOT_FOUND = 3;
export const ERROR_ACCESS_DENIED = 5;
export const ERROR_NO_MORE_FILES = 18;
export const ERROR_INVALID_PARAMETER = 87;
export const ERROR_CALL_NOT_IMPLEMENTED = 120;
export const ERROR_INSUFFICIENT_BUFFER = 122;
export const ERROR_INVALID_LEVEL = 124;
export const ERROR_ALREADY_EXISTS = 183;
export const ERROR_PIPE_BUSY = 231;
export const ERROR_NO_DATA = 232;
export const ERROR_MORE_DATA = 234;
export const WAIT_TIMEOUT = 258;
export const ERROR_NO_MORE_ITEMS = 259;
export const ERROR_PIPE_CONNECTED = 535;
export const ERROR_IO_PENDING = 997;
export const ERROR_SERVICE_SPECIFIC_ERROR = 1066;
export const ERROR_PRIVILEGE_NOT_HELD = 1314;
export const STATUS_INFO_LENGTH_MISMATCH = 0xc000_0004;

// Files and pipes
export const FILE_WRITE_DATA = 0x2;
export const FILE_READ_ATTRIBUTES = 0x80;
export const FILE_WRITE_ATTRIBUTES = 0x100;
export const DELETE = 0x1_0000;
export const READ_CONTROL = 0x2_0000;
export const WRITE_DAC = 0x4_0000;
export const SYNCHRONIZE = 0x10_0000;
export const FILE_GENERIC_READ = 0x12_0089;
export const FILE_GENERIC_WRITE = 0x12_0116;
export const FILE_GENERIC_EXECUTE = 0x12_00a0;
export const FILE_SHARE_READ = 1;
export const FILE_SHARE_WRITE = 2;
export const FILE_SHARE_DELETE = 4;
export const OPEN_EXISTING = 3;
export const FILE_FLAG_FIRST_PIPE_INSTANCE = 0x8_0000;
export const FILE_FLAG_OVERLAPPED = 0x4000_0000;
export const SECURITY_ANONYMOUS = 0;
export const SECURITY_SQOS_PRESENT = 0x10_0000;
export const PIPE_ACCESS_DUPLEX = 3;
export const PIPE_REJECT_REMOTE_CLIENTS = 8;
export const PIPE_UNLIMITED_INSTANCES = 255;
export const WT_EXECUTEONLYONCE = 8;

// Security
export const SDDL_REVISION_1 = 1;
export const DACL_SECURITY_INFORMATION = 4;
export const PROTECTED_DACL_SECURITY_INFORMATION = 0x8000_0000;
export const SE_FILE_OBJECT = 1;
export const SE_REGISTRY_KEY = 4;
export const SE_WINDOW_OBJECT = 7;
export const GRANT_ACCESS = 1;
export const TRUSTEE_IS_SID = 0;
export const SE_GROUP_ENABLED = 4;
export const SECURITY_MAX_SID_SIZE = 68;
export const TOKEN_ASSIGN_PRIMARY = 0x1;
export const TOKEN_DUPLICATE = 0x2;
export const TOKEN_QUERY = 0x8;
export const TOKEN_ADJUST_DEFAULT = 0x80;
export const TokenUser = 1;
export const TokenDefaultDacl = 6;
export const DISABLE_MAX_PRIVILEGE = 1;
export const WINSTA_READATTRIBUTES = 0x2;
export const WINSTA_ACCESSGLOBALATOMS = 0x20;
export const DESKTOP_READOBJECTS = 0x1;
export const DESKTOP_CREATEWINDOW = 0x2;
export const DESKTOP_WRITEOBJECTS = 0x80;

// The registry
export const HKEY_CURRENT_USER = 0xffff_ffff_8000_0001n;
export const HKEY_LOCAL_MACHINE = 0xffff_ffff_8000_0002n;
export const KEY_READ = 0x2_0019;
export const RRF_RT_REG_SZ = 0x2;
export const RRF_RT_REG_QWORD = 0x40;

// Processes and jobs
export const DETACHED_PROCESS = 0x8;
export const NORMAL_PRIORITY_CLASS = 0x20;
export const IDLE_PRIORITY_CLASS = 0x40;
export const CREATE_UNICODE_ENVIRONMENT = 0x400;
export const EXTENDED_STARTUPINFO_PRESENT = 0x8_0000;
export const CREATE_NO_WINDOW = 0x800_0000;
export const STARTF_FORCEOFFFEEDBACK = 0x80;
export const STARTF_USESTDHANDLES = 0x100;
export const PROC_THREAD_ATTRIBUTE_HANDLE_LIST = 0x2_0002;
export const PROC_THREAD_ATTRIBUTE_SECURITY_CAPABILITIES = 0x2_0009;
export const PROC_THREAD_ATTRIBUTE_JOB_LIST = 0x2_000d;
export const PROCESS_TERMINATE = 0x1;
export const PROCESS_QUERY_LIMITED_INFORMATION = 0x1000;
export const TH32CS_SNAPPROCESS = 2;
export const SystemProcessInformation = 5;
export const StateReady = 1;
export const StateStandby = 3;
export const JobObjectBasicAccountingInformation = 1;
export const JobObjectBasicProcessIdList = 3;
export const JobObjectAssociateCompletionPortInformation = 7;
export const JobObjectExtendedLimitInformation = 9;
export const JOB_OBJECT_LIMIT_ACTIVE_PROCESS = 0x8;
export const JOB_OBJECT_LIMIT_PRIORITY_CLASS = 0x20;
export const JOB_OBJECT_LIMIT_JOB_MEMORY = 0x200;
export const JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION = 0x400;
export const JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x2000;
export const JOB_OBJECT_MSG_JOB_MEMORY_LIMIT = 10;

// Sessions
export const WTSActive = 0;
export const WTSConnected = 1;
export const WTSConnectQuery = 2;
export const WTSShadow = 3;
export const WTSDisconnected = 4;
export const WTSSessionInfoEx = 25;
export const WTS_SESSIONSTATE_LOCK = 0;
export const WTS_CONSOLE_CONNECT = 1;
export const WTS_REMOTE_CONNECT = 3;
export const WTS_SESSION_LOGON = 5;
export const WTS_SESSION_UNLOCK = 8;
export const QUNS_BUSY = 2;
export const QUNS_RUNNING_D3D_FULL_SCREEN = 3;
export const QUNS_PRESENTATION_MODE = 4;

// Power
export const SystemExecutionState = 16;
export const ES_DISPLAY_REQUIRED = 2;
export const PowerRequestSystemRequired = 1;
export const POWER_REQUEST_CONTEXT_VERSION = 0;
export const POWER_REQUEST_CONTEXT_SIMPLE_STRING = 1;
export const DEVICE_NOTIFY_CALLBACK = 2;
export const PBT_APMSUSPEND = 0x4;
export const PBT_APMRESUMESUSPEND = 0x7;
export const PBT_APMRESUMEAUTOMATIC = 0x12;
export const AC_LINE_OFFLINE = 0;
export const BATTERY_FLAG_NO_BATTERY = 0x80;
export const GUID_SLEEP_SUBGROUP = '238c9fa8-0aad-41ed-83f4-97be242c8f20';
export const GUID_STANDBY_TIMEOUT = '29f6c1db-86da-48c5-9fdb-f2b67b1f44da';

// Services
export const SC_MANAGER_CONNECT = 1;
export const SERVICE_CHANGE_CONFIG = 0x2;
export const SERVICE_NO_CHANGE = 0xffff_ffff;
export const SERVICE_START = 0x10;
export const SERVICE_WIN32_OWN_PROCESS = 0x10;
export const SERVICE_STOPPED = 1;
export const SERVICE_STOP_PENDING = 3;
export const SERVICE_RUNNING = 4;
export const SERVICE_ACCEPT_STOP = 0x1;
export const SERVICE_ACCEPT_SHUTDOWN = 0x4;
export const SERVICE_ACCEPT_SESSIONCHANGE = 0x80;
export const SERVICE_CONTROL_STOP = 1;
export const SERVICE_CONTROL_INTERROGATE = 4;
export const SERVICE_CONTROL_SHUTDOWN = 5;
export const SERVICE_CONTROL_SESSIONCHANGE = 14;
export const SERVICE_CONFIG_FAILURE_ACTIONS = 2;
export const SERVICE_CONFIG_DELAYED_AUTO_START_INFO = 3;
export const SERVICE_CONFIG_FAILURE_ACTIONS_FLAG = 4;
export const SERVICE_CONFIG_SERVICE_SID_INFO = 5;
export const SERVICE_CONFIG_REQUIRED_PRIVILEGES_INFO = 6;
export const SERVICE_SID_TYPE_UNRESTRICTED = 1;
export const SC_ACTION_RESTART = 1;
