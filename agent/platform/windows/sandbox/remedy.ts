const orBasic = 'Or set sandbox = "basic" in the policy of this PC\'s pool, which runs JavaScript tasks only.';

/** The first that matches counts, so what all rungs share comes first. */
const remedies: [RegExp, string][] = [
  [
    /could reach/,
    "An AppContainer's network is closed by Windows Firewall. Start that service, and turn it on for every profile.",
  ],
  [
    /CreateProcess|c0000022|c0000135/i,
    "Allow the agent's programs in the antivirus program and in AppLocker, and let ALL APPLICATION PACKAGES read their folder.",
  ],
  [
    /c0000142|Desktop\w* failed|WindowStation/i,
    "The sandbox could not open the service's desktop. Restart the service, and look for a block in the antivirus program's log.",
  ],
  [
    /AppContainer/,
    "This Windows does not let the agent's account create an AppContainer. Check that the User Profile Service and Windows Firewall are running.",
  ],
];

export function remedy(failure: string): string {
  const known = remedies.find(([pattern]) => pattern.test(failure))?.[1];
  return `${known ?? 'Look for a block in the log of the antivirus program.'} ${orBasic}`;
}
