# shellcheck shell=bash
# MinGW and Wine for Windows, zig to link for macOS, and strace to watch the syncs.
# Without its preloader, Wine fails to start when the heap happens to lie at an address that Windows fixes.
apt_install gcc-mingw-w64-x86-64-win32 wine wine64 wine64-preloader strace
conda_env zig zig
