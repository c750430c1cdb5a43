# shellcheck shell=bash
# tests/suite.sh, with the scratch folder in RAM if there is such a place: these suites sync a great deal.
if [ -w /dev/shm ]; then export TMPDIR=/dev/shm; fi
. tests/suite.sh
export TMPDIR=$SCRATCH PYTHONDONTWRITEBYTECODE=1
chmod 755 "$SCRATCH" # One test reads it as another user.
