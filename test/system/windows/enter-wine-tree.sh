#!/usr/bin/env bash
# enter-wine-tree.sh ROOT EMULATOR COMMAND...
# Runs a command with ROOT as its root and the host's files under /host. Start it in new user and mount namespaces.
set -eu
root=$1 emulator=$2
shift 2

if [[ -x $emulator ]]; then
  # Hands x86-64 programs to the emulator, in this namespace alone (Linux 6.7 or later).
  elf_x64='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x3e\x00'
  mask='\xff\xff\xff\xff\xff\xfe\xfe\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
  mount -t binfmt_misc binfmt_misc "$root/binfmt"
  printf '%s' ":x86-64:M::$elf_x64:$mask:$emulator:PF" >"$root/binfmt/register"
fi
mount --rbind / "$root/host"
for shared in dev proc sys tmp; do mount --rbind "/$shared" "$root/$shared"; done
ulimit -c 0
exec unshare --root="$root" --wd="/host$PWD" "$@"
