#!/bin/bash
# Installs what only the benchmarks need, on top of what tools/setup.sh does: llvm-mca, c-blosc for aarch64, c-blosc2.
set -euo pipefail
# shellcheck source=/dev/null
. "$(dirname "$0")/setup.sh"
apt_install llvm-19 libblosc-dev:arm64
conda_env blosc2 c-blosc2
