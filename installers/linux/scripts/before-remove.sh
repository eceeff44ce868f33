if [ -d /run/systemd/system ]; then
  systemctl stop idlegrid-agent.service idlegrid-runners.socket idlegrid.slice
  rm -rf /run/idlegrid-runners
fi

# The helpers in users' logins. One that began before an upgrade runs a file that has been deleted.
find /proc/[0-9]*/exe -maxdepth 0 \( -lname /usr/bin/idlegrid-agent -o -lname '/usr/bin/idlegrid-agent (deleted)' \) \
  2>/dev/null | cut -d/ -f3 | xargs -r sh -c 'kill "$@"' kill || true

if [ -e /etc/apparmor.d/idlegrid-runners ]; then
  if aa-enabled --quiet; then apparmor_parser --remove /etc/apparmor.d/idlegrid-runners || true; fi
  rm /etc/apparmor.d/idlegrid-runners
fi
