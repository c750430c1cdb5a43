#!/bin/bash
# usage: qemu.sh BOARD PROGRAM [QEMU OPTION...]. Runs a bare-metal program, with its output and its exit status.
exec timeout 120 qemu-system-arm -M "$1" -display none -monitor none -serial none -nic none \
    -semihosting-config enable=on,target=native -kernel "${@:2}" 2>&1
