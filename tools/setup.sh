#!/bin/bash
# Installs what the tests, the linters and the benchmarks need, on Debian 12 with micromamba on the PATH.
# What is not a Debian package goes to $ZARR_DEPS, by default ~/.cache/zarr.h. Running it again is quick.
set -euo pipefail
cd "$(dirname "$0")"
DEPS=${ZARR_DEPS:-$HOME/.cache/zarr.h}
mkdir -p "$DEPS"

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# apt_install PACKAGE...
apt_install() {
    local package missing=()
    for package; do
        dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-remove "${missing[@]}"
}

# conda_env NAME PACKAGE...: makes $DEPS/NAME, unless it was made from the same list.
conda_env() {
    local prefix=$DEPS/$1
    shift
    [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "setup: the Python peers come from conda-forge; please install micromamba" >&2
        return 1
    fi
    rm -rf "$prefix"
    micromamba create -y -q -p "$prefix" -c conda-forge "$@"
    echo "$*" >"$prefix/.packages"
}

for part in setup/*.sh; do
    # shellcheck source=/dev/null
    . "$part"
done
