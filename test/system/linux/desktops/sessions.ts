// Whole desktop sessions, as a display manager starts them. An Xvfb stands for the monitor and the keyboard: the
// Wayland compositors are nested in it. Each script runs as the session's user.

export const desktopPackages = `polkitd dbus-user-session python3-dbusmock libcap2-bin
  gnome-session gnome-shell gnome-settings-daemon gdm3 plasma-workspace kwin-wayland powerdevil`;

/**
 * What a container lacks of a PC. It gets a kernel that offers sleep, a sleep that only adds a line to /run/sleeps, and
 * a lid through a stand-in for UPower. GNOME is told that this is no virtual machine, in which it would never sleep.
 */
export const hardware = `mount -o remount,bind,rw /sys; mkdir /sys/power; mount -t tmpfs tmpfs /sys/power; echo mem >/sys/power/state; echo deep >/sys/power/mem_sleep
  touch /run/sleeps
  printf '[Service]\\nExecStart=\\nExecStart=sh -c "echo >>/run/sleeps"' |
    install -D -m 644 /dev/stdin /etc/systemd/system/systemd-suspend.service.d/box.conf
  echo gnome.is_vm=0 >/run/cmdline; mount --bind /run/cmdline /proc/cmdline
  setcap -r /usr/lib/*/libexec/org_kde_powerdevil
  systemctl daemon-reload; systemctl restart systemd-logind gdm; systemctl mask --now upower
  systemd-run --unit lid python3 -m dbusmock --template upower --parameters '{"LidIsPresent": true, "DaemonVersion": "1.0"}'
  systemd-run Xvfb :7 -noreset -nolisten tcp -screen 0 800x600x24`;

export const setLid = (isClosed: boolean) =>
  `busctl set-property org.freedesktop.UPower /org/freedesktop/UPower org.freedesktop.UPower LidIsClosed b ${isClosed}`;

/** It asks as players and browsers do, for as long as it runs. */
export const film = `import dbus, signal
saver = dbus.SessionBus().get_object('org.freedesktop.ScreenSaver', '/org/freedesktop/ScreenSaver')
saver.Inhibit('player', 'a film', dbus_interface='org.freedesktop.ScreenSaver')
signal.pause()`;

export interface Desktop {
  name: string;
  /** For pam_systemd. */
  variables: string[];
  /** Configures the session, and becomes it. */
  start: string;
  /** The bus name of the daemon that keeps its sleep timer. */
  powerDaemon: string;
  /** Succeeds while that daemon holds the timer back. */
  isHeld: string;
  /** Sets the timer, in seconds. On KDE it also makes the lid suspend, which it does not by default in a container. */
  sleepAfter: (seconds: number) => string;
  /** What its menu's Suspend does. */
  suspend: string;
}

const overriding = (unit: string, settings: string) =>
  `printf '[Service]\\n${settings}\\n' | install -D -m 644 /dev/stdin ~/.config/systemd/user/${unit}.service.d/box.conf`;
const nestedShell = 'gnome-shell --nested --wayland --no-x11';
const gnomeTimer = (seconds: number) =>
  `gsettings set org.gnome.settings-daemon.plugins.power sleep-inactive-ac-type suspend
   gsettings set org.gnome.settings-daemon.plugins.power sleep-inactive-ac-timeout ${seconds}`;

export const gnome: Desktop = {
  name: 'GNOME on Wayland',
  variables: ['XDG_SESSION_TYPE=wayland', 'XDG_CURRENT_DESKTOP=GNOME'],
  start: `${overriding('org.gnome.Shell@wayland', `ExecStart=\\nExecStart=env DISPLAY=:7 ${nestedShell}`)}
    gsettings set org.gnome.desktop.interface enable-animations false
    systemctl --user daemon-reload
    exec gnome-session`,
  powerDaemon: 'org.gnome.SettingsDaemon.Power',
  isHeld: 'gnome-session-inhibit --list | grep Idlegrid',
  sleepAfter: gnomeTimer,
  suspend: 'busctl call org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager Suspend b true',
};

/** GDM finds no graphics card and gives up on its login screen, so this starts that as GDM would. */
export const startLoginScreen = (sleepAfterSeconds: number) =>
  `sed -i 's|^Exec=.*|Exec=env DISPLAY=:7 ${nestedShell}|' /usr/share/applications/org.gnome.Shell.desktop
   printf "sleep-inactive-ac-type='suspend'\\nsleep-inactive-ac-timeout=${sleepAfterSeconds}\\n" >>/etc/gdm3/greeter.dconf-defaults
   /usr/share/gdm/generate-config
   systemd-run -p User=Debian-gdm -p PAMName=gdm-launch-environment -E XDG_SEAT=seat0 -E XDG_SESSION_CLASS=greeter \\
     -E XDG_SESSION_TYPE=wayland -E XDG_CURRENT_DESKTOP=GNOME-Greeter:GNOME -E GNOME_SHELL_SESSION_MODE=gdm \\
     -E DCONF_PROFILE=Debian-gdm -E RUNNING_UNDER_GDM=true \\
     dbus-run-session -- gnome-session --session gnome-login --autostart /usr/share/gdm/greeter/autostart`;

const powerDevil = 'qdbus6 org.kde.Solid.PowerManagement /org/kde/Solid/PowerManagement';
const plasma = {
  powerDaemon: 'org.kde.Solid.PowerManagement.PolicyAgent',
  isHeld: `${powerDevil}/PolicyAgent HasInhibition 1 | grep true`,
  sleepAfter: (seconds: number) =>
    `printf '[AC][SuspendAndShutdown]\\nAutoSuspendAction=1\\nAutoSuspendIdleTimeoutSec=${seconds}\\nLidAction=1\\nInhibitLidActionWhenExternalMonitorPresent=false\\n' >~/.config/powerdevilrc
     ${powerDevil} refreshStatus`,
  suspend: `${powerDevil}/Actions/SuspendSession suspendToRam`,
};
/** The panel and the splash screen would only keep a core busy with drawing. */
const withoutPanel = `mkdir -p ~/.config; printf '[KSplash]\\nEngine=none\\n' >~/.config/ksplashrc
  systemctl --user mask plasma-plasmashell`;

export const plasmaWayland: Desktop = {
  ...plasma,
  name: 'Plasma on Wayland',
  variables: ['XDG_SESSION_TYPE=wayland'],
  start: `${withoutPanel}
    ${overriding('plasma-kwin_wayland', 'ExecStart=\\nExecStart=env KWIN_COMPOSE=Q kwin_wayland_wrapper --xwayland --x11-display :7')}
    exec startplasma-wayland`,
};

export const plasmaX11: Desktop = {
  ...plasma,
  name: 'Plasma on X11',
  variables: ['XDG_SESSION_TYPE=x11', 'DISPLAY=:7'],
  start: `${withoutPanel}
    exec startplasma-x11`,
};
