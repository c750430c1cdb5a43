# shellcheck shell=bash
# MinGW and Wine for Windows, zig to link for macOS, and strace to watch the syncs.
apt_install gcc-mingw-w64-x86-64-win32 wine wine64 strace
conda_env zig zig
