systemd-sysusers /usr/lib/sysusers.d/idlegrid-agent.conf
install -d -m 700 /etc/idlegrid-agent

# An AppArmor older than 4 cannot read the profile, and does not need it.
if [ -e /etc/apparmor.d/abi/4.0 ]; then
  cp /usr/share/idlegrid-agent/apparmor-profile /etc/apparmor.d/idlegrid-runners
  install -d /usr/lib/systemd/system/idlegrid-runners@.service.d
  printf '[Service]\nAppArmorProfile=-idlegrid-runners\n' >/usr/lib/systemd/system/idlegrid-runners@.service.d/apparmor.conf
  if aa-enabled --quiet; then apparmor_parser --replace /etc/apparmor.d/idlegrid-runners || true; fi
fi

# An upgrade respects an admin who has disabled the service.
if [ "$first_install" = yes ]; then systemctl --quiet enable idlegrid-agent.service || true; fi

# systemd does not run where an image is being built.
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  if systemctl --quiet is-enabled idlegrid-agent.service; then
    systemctl restart idlegrid-agent.service
  else
    systemctl try-restart idlegrid-agent.service
  fi
fi
