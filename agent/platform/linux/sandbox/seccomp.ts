// A classic BPF program for seccomp(2). It closes what namespaces leave open.
import { constants } from 'node:os';

const generic = {
  socket: 198,
  socketpair: 199,
  add_key: 217,
  request_key: 218,
  keyctl: 219,
  ioprio_set: 30,
  syslog: 116,
  perf_event_open: 241,
  bpf: 280,
  userfaultfd: 282,
  io_uring_setup: 425,
};
const x64: typeof generic = {
  socket: 41,
  socketpair: 53,
  add_key: 248,
  request_key: 249,
  keyctl: 250,
  ioprio_set: 251,
  syslog: 103,
  perf_event_open: 298,
  bpf: 321,
  userfaultfd: 323,
  io_uring_setup: 425,
};
const { auditArch, calls } =
  process.arch === 'x64' ? { auditArch: 0xc000003e, calls: x64 } : { auditArch: 0xc00000b7, calls: generic };

const refusedCalls = [
  // Keyrings and the kernel's log belong to no namespace.
  calls.add_key,
  calls.request_key,
  calls.keyctl,
  calls.syslog,
  // It would leave the idle class.
  calls.ioprio_set,
  // It can open a socket without socket(2).
  calls.io_uring_setup,
  // Common ways into the kernel, which batch work does not need.
  calls.perf_event_open,
  calls.bpf,
  calls.userfaultfd,
];
const families = { unix: 1, inet: 2, inet6: 10, netlink: 16 };
const socketTypes = { stream: 1, seqpacket: 5, mask: 0xf };
/** Offsets in struct seccomp_data. Both machines are little-endian, so an argument's low half comes first. */
const fields = { call: 0, arch: 4, firstArgument: 16, secondArgument: 24 };
const firstX32Call = 0x4000_0000;

type Instruction = [code: number, skipIfTrue: number, skipIfFalse: number, operand: number];
const load = (field: number): Instruction => [0x20, 0, 0, field];
const mask = (bits: number): Instruction => [0x54, 0, 0, bits];
const ifEqual = (value: number, ...then: Instruction[]): Instruction[] => [[0x15, 0, then.length, value], ...then];
const unlessEqual = (value: number, then: Instruction): Instruction[] => [[0x15, 1, 0, value], then];
const ifAtLeast = (value: number, then: Instruction): Instruction[] => [[0x35, 0, 1, value], then];
const allow: Instruction = [0x06, 0, 0, 0x7fff_0000];
const refuse: Instruction = [0x06, 0, 0, 0x0005_0000 | constants.errno.EPERM];
const allowOnly = (values: number[]): Instruction[] => [...values.flatMap((value) => ifEqual(value, allow)), refuse];

/**
 * A job with network shares the PC's network namespace, and with it the abstract Unix sockets, X11's among them.
 * So it gets no Unix socket that could be aimed at a name: only pairs, and no datagram pairs.
 */
export function seccompFilter(network: boolean): Buffer {
  const { unix, inet, inet6, netlink } = families;
  const pairTypes = allowOnly([socketTypes.stream, socketTypes.seqpacket]);
  const program: Instruction[] = [
    // 32-bit calls have other numbers, and would slip past the rest.
    load(fields.arch),
    ...unlessEqual(auditArch, refuse),
    load(fields.call),
    ...ifAtLeast(firstX32Call, refuse),
    ...refusedCalls.flatMap((call) => ifEqual(call, refuse)),
    ...ifEqual(
      calls.socket,
      load(fields.firstArgument),
      ...allowOnly([inet, inet6, netlink, ...(network ? [] : [unix])]),
    ),
    ...(network ? ifEqual(calls.socketpair, load(fields.secondArgument), mask(socketTypes.mask), ...pairTypes) : []),
    allow,
  ];
  const bytes = Buffer.alloc(program.length * 8);
  program.forEach(([code, skipIfTrue, skipIfFalse, operand], index) => {
    bytes.writeUInt16LE(code, index * 8);
    bytes.set([skipIfTrue, skipIfFalse], index * 8 + 2);
    bytes.writeUInt32LE(operand, index * 8 + 4);
  });
  return bytes;
}
