systemd-sysusers /usr/lib/sysusers.d/idlegrid-agent.conf
install -d -m 700 /etc/idlegrid-agent

# An AppArmor older than 4 cannot read the profile, and does not need it.
if [ -e /etc/apparmor.d/abi/4.0 ]; then
  # Whoever can run the keeper gets its profile.
  chgrp idlegrid-agent /usr/lib/idlegrid-agent/keeper
  chmod 750 /usr/lib/idlegrid-agent/keeper
  cp /usr/share/idlegrid-agent/apparmor-profile /etc/apparmor.d/idlegrid-runners
  # Release 0.1.0 named the profile here, which defeats it.
  rm -rf /usr/lib/systemd/system/idlegrid-runners@.service.d
  if aa-enabled --quiet; then apparmor_parser --replace /etc/apparmor.d/idlegrid-runners || true; fi
fi

# An upgrade respects an admin who has disabled the service.
if [ "$first_install" = yes ]; then systemctl --quiet enable idlegrid-agent.service || true; fi

# systemd does not run where an image is being built.
if [ -d /run/systemd/system ]; then
  # A socket that is listening does not follow a change to its unit. Stopping it stops the agent too.
  if systemctl --quiet is-active idlegrid-agent.service; then was_active=yes; fi
  systemctl stop idlegrid-runners.socket 2>/dev/null || true
  systemctl daemon-reload
  if [ "$was_active" = yes ] || systemctl --quiet is-enabled idlegrid-agent.service; then
    systemctl restart idlegrid-agent.service
  fi
fi
