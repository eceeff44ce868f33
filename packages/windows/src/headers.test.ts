// Writes our declarations out as C assertions, and has a cross compiler hold them against the mingw-w64 headers.
import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { describeNeeding } from '../../../test/support/needs.ts';
import * as constants from './constants.ts';
import { callbacks, functions } from './functions.ts';
import { Struct } from './struct.ts';
import * as structs from './structs.ts';
import { guid, numberTypes } from './types.ts';

const { kernelbase: _inNoHeader, ...documented } = functions;
const compiler = 'x86_64-w64-mingw32-gcc';
const headers =
  'initguid windows aclapi powrprof psapi sddl shellapi tlhelp32 userenv wtsapi32 winternl ntstatus stddef stdint';
const prelude = `
#define _WIN32_WINNT 0x0A00
${headers
  .split(' ')
  .map((name) => `#include <${name}.h>`)
  .join('\n')}
typedef DWORD ERROR_CODE;
#define IS_POINTER(type) (__builtin_classify_type(*(type *)0) == 5)

/* Microsoft documents neither. They are declared as psutil and Crashpad have them. */
NTSTATUS NTAPI NtSuspendProcess(HANDLE);
NTSTATUS NTAPI NtResumeProcess(HANDLE);

/* Debian 12's headers lack these two groups. There they are held against Microsoft's reference, as written here. */
#ifndef WTS_SESSIONSTATE_LOCK
#define WTS_SESSIONSTATE_LOCK 0
#define WTSSessionInfoEx (WTSSessionInfo + 1)
typedef struct {
  ULONG SessionId; WTS_CONNECTSTATE_CLASS SessionState; LONG SessionFlags;
  WCHAR WinStationName[WINSTATIONNAME_LENGTH + 1], UserName[USERNAME_LENGTH + 1], DomainName[DOMAIN_LENGTH + 1];
  LARGE_INTEGER LogonTime, ConnectTime, DisconnectTime, LastInputTime, CurrentTime;
  DWORD IncomingBytes, OutgoingBytes, IncomingFrames, OutgoingFrames, IncomingCompressedBytes, OutgoingCompressedBytes;
} WTSINFOEX_LEVEL1_W;
typedef union { WTSINFOEX_LEVEL1_W WTSInfoExLevel1; } WTSINFOEX_LEVEL_W;
typedef struct { DWORD Level; WTSINFOEX_LEVEL_W Data; } WTSINFOEXW;
#endif
#ifndef DEVICE_NOTIFY_CALLBACK
#define DEVICE_NOTIFY_CALLBACK 2
typedef ULONG (*PDEVICE_NOTIFY_CALLBACK_ROUTINE)(PVOID, ULONG, PVOID);
typedef struct { PDEVICE_NOTIFY_CALLBACK_ROUTINE Callback; PVOID Context; } DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS;
#endif
`;

function compile(lines, flags = ['-fsyntax-only']) {
  const args = ['-Werror', '-xc', '-', ...flags];
  const { status, stdout, stderr } = spawnSync(compiler, args, {
    input: prelude + lines.join('\n'),
    encoding: 'utf8',
    maxBuffer: 2 ** 26,
  });
  return { stdout, errors: status === 0 ? '' : stderr || 'failed' };
}

const holds = (condition) => `_Static_assert(${condition}, "${condition}");`;

function structAssertions(name, struct) {
  const fields = Object.entries(struct.fields).filter(([field]) => !field.startsWith('padding'));
  return [
    holds(`sizeof(${name}) == ${struct.size}`),
    ...fields.flatMap(([field, type]) => {
      const member = `__typeof__(((${name} *)0)->${field})`;
      return [
        holds(`offsetof(${name}, ${field}) == ${struct.offsetOf(field)}`),
        ...(type instanceof Struct
          ? structAssertions(member, type)
          : [holds(`sizeof(${member}) == ${struct.layout.members[field].type.size}`)]),
      ];
    }),
  ];
}

/** Our `int` stands for any enum, and gcc holds those to be compatible with unsigned. */
function prototypeAssertions(what, type, [result, ...parameters]) {
  const list = parameters.map((name) => (name === 'int' ? 'unsigned' : name)).join(', ') || 'void';
  const pointers = [result, ...parameters].filter((name) => name !== 'void' && !(name in numberTypes));
  return [
    `_Static_assert(__builtin_types_compatible_p(${type}, ${result} (*)(${list})), "${what}");`,
    ...pointers.map((name) => holds(`IS_POINTER(${name})`)),
  ];
}

describeNeeding([compiler], 'against the mingw-w64 headers', () => {
  const isGuid = ([, value]) => typeof value === 'string';

  test('every struct has the same size, offsets and field sizes', () => {
    expect(compile(Object.entries(structs).flatMap(([name, struct]) => structAssertions(name, struct))).errors).toBe(
      '',
    );
  });

  test('every constant has the same value', () => {
    const numbers = Object.entries(constants).filter((entry) => !isGuid(entry));
    const lines = numbers.map(([name, value]) =>
      holds(`(${typeof value === 'bigint' ? 'uint64_t' : 'uint32_t'})(${name}) == ${value}ULL`),
    );
    expect(compile(lines).errors).toBe('');
  });

  test('every GUID has the same bytes', () => {
    const { stdout } = compile([], ['-E', '-P']);
    for (const [name, text] of Object.entries(constants).filter(isGuid)) {
      const numbers = new RegExp(`\\b${name} = (.*);`)
        .exec(stdout)[1]
        .match(/0x[\da-f]+/gi)
        .map(Number);
      const bytes = guid(text);
      expect([bytes.readUInt32LE(0), bytes.readUInt16LE(4), bytes.readUInt16LE(6), ...bytes.subarray(8)]).toEqual(
        numbers,
      );
    }
  });

  test('every number type has the same width and sign', () => {
    const lines = Object.entries(numberTypes).map(([name, type]) => {
      const number = name === 'LARGE_INTEGER' ? '__typeof__(((LARGE_INTEGER *)0)->QuadPart)' : name;
      return holds(`sizeof(${name}) == sizeof(${type}_t) && ((${number})-1 < 0) == ((${type}_t)-1 < 0)`);
    });
    expect(compile(lines).errors).toBe('');
  });

  test('every function and callback has the same prototype', () => {
    const lines = [
      ...Object.values(documented)
        .flatMap(Object.entries)
        .flatMap(([name, signature]) => prototypeAssertions(name, `__typeof__(&${name})`, signature)),
      ...Object.entries(callbacks).flatMap(([name, signature]) => prototypeAssertions(name, name, signature)),
    ];
    expect(compile(lines).errors).toBe('');
  });

  test('every function is in the library that we look in', () => {
    for (const [library, signatures] of Object.entries(documented)) {
      const { stdout: path } = spawnSync(compiler, [`-print-file-name=lib${library}.a`], { encoding: 'utf8' });
      const { stdout: symbols } = spawnSync('x86_64-w64-mingw32-nm', [path.trim()], {
        encoding: 'utf8',
        maxBuffer: 2 ** 26,
      });
      expect(Object.keys(signatures).filter((name) => !symbols.includes(` __imp_${name}\n`))).toEqual([]);
    }
  });

  test('a wrong declaration is noticed', () => {
    const { errors } = compile([
      ...structAssertions('LASTINPUTINFO', new Struct({ dwTime: 'DWORD', cbSize: 'DWORD' })),
      ...prototypeAssertions('one parameter short', '__typeof__(&TerminateProcess)', ['BOOL', 'HANDLE']),
      ...prototypeAssertions('unlisted number', '__typeof__(&TerminateProcess)', ['BOOL', 'HANDLE', 'UINT32']),
    ]);
    for (const fault of ['dwTime) == 0', 'one parameter short', 'IS_POINTER(UINT32)']) expect(errors).toContain(fault);
  });
});
