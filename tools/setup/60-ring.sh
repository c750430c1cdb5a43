# shellcheck shell=bash
# ObsPy, for the seismometer trace among its test data.
conda_env seismometer --no-deps obspy
