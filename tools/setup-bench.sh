#!/bin/bash
# Installs what only the benchmarks need, on top of what tools/setup.sh does: llvm-mca, c-blosc for aarch64, Blosc2,
# and an image of a brain.
set -euo pipefail
# shellcheck source=/dev/null
. "$(dirname "$0")/setup.sh"
apt_install llvm-19 libblosc-dev:arm64 mricron-data
conda_env blosc2 python=3.13 python-blosc2 c-blosc2
