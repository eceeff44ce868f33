// Two changes to the header of a 64-bit Windows program. The offsets are those of Microsoft's PE format.
import { GridError } from '@idlegrid/basics';

const offsets = { checksum: 64, subsystem: 68, certificateTable: 144 };
const pe32Plus = 0x20b;
const windowsGui = 2;

function optionalHeaderOf(program: Buffer): number {
  const signature = program.length > 0x400 ? program.readUInt32LE(0x3c) : 0;
  const header = signature + 24;
  if (program.toString('latin1', signature, signature + 4) !== 'PE\0\0' || program.readUInt16LE(header) !== pe32Plus) {
    throw new GridError('That is not a 64-bit Windows program. Build the target win-x64.');
  }
  return header;
}

/** Windows opens a console window for a console program before it can object, so the login helper must not be one. */
export function withoutConsole(program: Buffer): Buffer {
  const copy = Buffer.from(program);
  copy.writeUInt16LE(windowsGui, optionalHeaderOf(copy) + offsets.subsystem);
  return copy;
}

/** Packaging breaks Node's signature. Antivirus programs distrust a broken one more than none, and signers refuse it. */
export function withoutSignature(program: Buffer): Buffer {
  const copy = Buffer.from(program);
  const header = optionalHeaderOf(copy);
  copy.writeBigUInt64LE(0n, header + offsets.certificateTable);
  copy.writeUInt32LE(0, header + offsets.checksum);
  return copy;
}
