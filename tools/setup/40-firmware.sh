# shellcheck shell=bash
# Cross compilers and emulators, and the libraries that the firmware ports are tested on.
apt_install gcc-arm-none-eabi picolibc-arm-none-eabi qemu-system-arm mtools dosfstools exfatprogs sleuthkit xz-utils \
    gcc-arm-linux-gnueabihf libc6-dev-armhf-cross libc6-dev-powerpc-cross \
    gcc-riscv64-linux-gnu libc6-dev-riscv64-cross wasi-libc libclang-rt-14-dev-wasm32 lld
if [ "$(dpkg --print-architecture)" = amd64 ]; then
    apt_install gcc-powerpc-linux-gnu
else # Debian has no such GCC there, so Clang builds for PowerPC.
    apt_install libgcc-12-dev-powerpc-cross gcc-x86-64-linux-gnu libc6-dev-amd64-cross
fi
command -v node >/dev/null || apt_install nodejs

# Debian has littlefs, FatFs and FreeRTOS only inside two packages of its release 13. They are fetched with an apt
# state of their own, so that the system's sources stay as they are.
# debian13_apt FOLDER ARGUMENT...
debian13_apt() (
    cd "$1" || exit
    local options=(-qq -o "Dir::Etc::sourcelist=$PWD/sources.list" -o Dir::Etc::sourceparts=-
        -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o "APT::Sandbox::User=$(id -un)")
    if [ ! -f sources.list ]; then
        local mirror key=signed-by=/usr/share/keyrings/debian-archive-keyring.gpg
        # shellcheck disable=SC2016 # These are apt's variables.
        mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
            awk '$1 == "bookworm" && !found { found = 1; print $2 }')
        mkdir -p lists/partial cache/archives/partial
        printf '%s\n' "deb [arch=$(dpkg --print-architecture) $key] ${mirror:?no Debian 12 mirror is set} trixie main" \
            "deb-src [$key] $mirror trixie main" >sources.list
        apt-get "${options[@]}" update
    fi
    apt-get "${options[@]}" "${@:2}"
)

# Each folder is renamed into place when it is complete.
install_fatfs() {
    debian13_apt "$1" download tinyusb-source
    dpkg -x "$1"/tinyusb-source_*.deb "$1/tinyusb"
    local source=$1/tinyusb/usr/src/tinyusb/lib/fatfs/source
    sed -i -E 's/^(#define FF_USE_MKFS\s+)0/\11/; s/^(#define FF_LFN_UNICODE\s+)0/\12/' "$source/ffconf.h"
    mv "$source" "$DEPS/fatfs"
}

install_littlefs_and_freertos() {
    local name
    debian13_apt "$1" source --download-only micropython
    mkdir "$1/micropython" "$1/littlefs"
    tar -xf "$1"/micropython_*.orig.tar.xz -C "$1/micropython" --strip-components=1 --wildcards \
        '*/lib/littlefs' '*/cc3200/FreeRTOS/Source'
    # MicroPython adds a 2 to littlefs's names.
    for name in .c .h _util.c _util.h; do
        sed 's/lfs2/lfs/g; s/LFS2/LFS/g' "$1/micropython/lib/littlefs/lfs2$name" >"$1/littlefs/lfs$name"
    done
    [ -d "$DEPS/littlefs" ] || mv "$1/littlefs" "$DEPS/littlefs"
    [ -d "$DEPS/freertos" ] || mv "$1/micropython/ports/cc3200/FreeRTOS/Source" "$DEPS/freertos"
}

# LITTLEFS_DIR, FATFS_DIR and FREERTOS_DIR name copies of your own, here and for make.
firmware_downloads=$(mktemp -d "$DEPS/downloads.XXXXXX")
is_wanted() { [ -z "$1" ] && [ ! -d "$DEPS/$2" ]; }
! is_wanted "${FATFS_DIR:-}" fatfs || install_fatfs "$firmware_downloads"
if is_wanted "${LITTLEFS_DIR:-}" littlefs || is_wanted "${FREERTOS_DIR:-}" freertos; then
    install_littlefs_and_freertos "$firmware_downloads"
fi
rm -rf "$firmware_downloads"
