import { readTable } from '../proc.ts';

/** What to do about a sandbox that would not start, given what it printed. */
export function remedy(
  failure: string,
  isService: boolean,
  sysctl = (name: string) => readTable(`/proc/sys/${name}`).trim(),
): string {
  if (/bwrap: (command )?not found/.test(failure)) {
    return 'Install bubblewrap: "apt install bubblewrap" or "dnf install bubblewrap".';
  }
  if (failure.includes('Unknown option')) {
    return 'Upgrade bubblewrap to 0.4 or later.';
  }
  if (sysctl('kernel/apparmor_restrict_unprivileged_userns') === '1') {
    const isStrict = sysctl('kernel/apparmor_restrict_unprivileged_unconfined') === '1';
    return [
      'AppArmor denies user namespaces to programs without a profile.',
      isStrict ? 'With apparmor_restrict_unprivileged_unconfined, aa-exec and AppArmorProfile= cannot give one.' : [],
      isService
        ? 'Load the package\'s: "apparmor_parser -r /etc/apparmor.d/idlegrid-runners", and restart idlegrid-agent.'
        : 'Install the idlegrid-agent package, which brings one, or give bwrap a profile with "userns," (see docs/linux.md).',
    ]
      .flat()
      .join(' ');
  }
  if (sysctl('kernel/unprivileged_userns_clone') === '0') {
    return 'Allow user namespaces: "sysctl kernel.unprivileged_userns_clone=1".';
  }
  if (sysctl('user/max_user_namespaces') === '0') {
    return 'Allow user namespaces: "sysctl user.max_user_namespaces=1024".';
  }
  return 'Check that the agent\'s user can run "bwrap --unshare-all --ro-bind / / --proc /proc true". Most containers forbid it; there, set sandbox = "basic" for this pool.';
}
