# shellcheck shell=bash
# What users install the library with, and the checker of the workflow.
apt_install cmake pkg-config git python3
conda_env actionlint actionlint
