// The ways to build the full sandbox, the best first. Windows' editions and an office's policies each break some.
// All are AppContainers, because nothing else closes the network, and the probe holds each to the same escape test.

export interface Rung {
  /** A profile is Microsoft's documented way. A registered SID does without the User Profile Service. */
  identity: 'profile' | 'registered';
  desktop: 'shared' | 'private';
}

export const ladder = new Map<string, Rung>([
  ['profile', { identity: 'profile', desktop: 'shared' }],
  ['private desktop', { identity: 'profile', desktop: 'private' }],
  ['registered SID', { identity: 'registered', desktop: 'private' }],
]);
