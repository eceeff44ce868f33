export const release = '0.1.0';

/** Raised whenever an older agent or client could misread a message or a policy. */
export const protocolVersion = 2;
export const protocolHeader = 'idlegrid-protocol';

/** Says which side to upgrade, or nothing where the versions agree. */
export function protocolMismatch(peer: 'agent' | 'client', peerVersion: number): string | undefined {
  if (peerVersion === protocolVersion) return undefined;
  const older = peerVersion > protocolVersion ? 'coordinator' : peer;
  return `This ${peer} speaks protocol ${peerVersion} and the coordinator speaks ${protocolVersion}. Upgrade the ${older}.`;
}
