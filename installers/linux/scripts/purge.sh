rm -rf /var/lib/idlegrid-agent /etc/idlegrid-agent /etc/systemd/system/multi-user.target.wants/idlegrid-agent.service
if getent passwd idlegrid-agent >/dev/null; then userdel idlegrid-agent; fi
if getent group idlegrid-agent >/dev/null; then groupdel idlegrid-agent; fi
