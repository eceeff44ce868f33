const orBasic = 'Or set sandbox = "basic" in the policy of this PC\'s pool, which runs JavaScript tasks only.';

/** Exit statuses are matched in both ways that they may be written. */
const remedies: [RegExp, string][] = [
  [
    /AppContainer/,
    "This Windows does not let the agent's account create an AppContainer. Check that the User Profile Service and Windows Firewall are running.",
  ],
  [/c0000142|3221225794/i, "The sandbox could not open the service's desktop. Restart the service."],
  [
    /CreateProcess|c0000022|3221225506/i,
    'Allow idlegrid-agent.exe in the antivirus program and in AppLocker, and let ALL APPLICATION PACKAGES read its folder.',
  ],
  [/network|connect/i, "An AppContainer's network is closed by Windows Firewall. Start that service."],
];

export function remedy(failure: string): string {
  const known = remedies.find(([pattern]) => pattern.test(failure))?.[1];
  return `${known ?? 'Look for a block in the log of the antivirus program.'} ${orBasic}`;
}
