# shellcheck shell=bash
# The type checker of the Python package.
conda_env mypy python=3.12 mypy
