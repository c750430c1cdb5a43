#!/bin/bash
# Installs what the tests, the linters and the benchmarks need, on Debian 12 with micromamba on the PATH.
# What is not a Debian package goes to $ZARR_DEPS, by default ~/.cache/zarr.h. Running it again is quick.
# "setup.sh core" runs only the part setup/NN-core.sh.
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
    local architectures
    architectures=$(dpkg --print-foreign-architectures)
    [ "${updated_for-none}" = "$architectures" ] || as_root apt-get update -qq
    updated_for=$architectures
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-remove \
        -o Dpkg::Options::=--force-unsafe-io "${missing[@]}"
}

# conda_env NAME PACKAGE...: makes $DEPS/NAME, unless it was made from the same list. It does so in the background,
# beside apt, and the script waits for it at its end.
conda_jobs=()
conda_env() {
    local prefix=$DEPS/$1
    shift
    [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "setup: the Python peers come from conda-forge; please install micromamba" >&2
        return 1
    fi
    rm -rf "$prefix"
    flock "$DEPS/.conda.lock" micromamba create -y -q -p "$prefix" -c conda-forge "$@" && echo "$*" >"$prefix/.packages" &
    conda_jobs+=($!)
}

wait_for_conda() {
    local job
    for job in "${conda_jobs[@]}"; do wait "$job" || exit 1; done
}
trap wait_for_conda EXIT

for part in setup/*"${1:-}".sh; do
    # shellcheck source=/dev/null
    . "$part"
done
