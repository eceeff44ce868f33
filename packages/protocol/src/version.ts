export const release = '0.2.0';

/**
 * A new feature leaves this as it is, so that releases work side by side:
 * - On the agent's socket and in replies, a reader passes over the messages and fields that it does not know.
 * - What an agent must not pass over is an ability (abilities.ts) or a policy key, and it says which of those it knows.
 * - A submission with a field that the coordinator does not know is refused.
 * - A new value of an existing field goes only to a peer that has said that it knows it.
 */
export const protocolVersion = 2;
export const protocolHeader = 'idlegrid-protocol';

/** Says which side to upgrade, or nothing where the versions agree. */
export function protocolMismatch(peer: 'agent' | 'client', peerVersion: number): string | undefined {
  if (peerVersion === protocolVersion) return undefined;
  const older = peerVersion > protocolVersion ? 'coordinator' : peer;
  return `This ${peer} speaks protocol ${peerVersion} and the coordinator speaks ${protocolVersion}. Upgrade the ${older}.`;
}
