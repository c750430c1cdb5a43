#!/bin/bash
# The package zarrh, installed from a wheel and from a git URL, and tested outside the checkout.
. tests/safety/scratch.sh
need git "$DEPS/s3-servers/bin/minio" "$DEPS/aws/bin/aws"
need_peers
"$PYTHON" -c 'import distributed, pip, s3fs, setuptools' 2>/dev/null || skip "$PYTHON lacks distributed, pip, s3fs or setuptools"
build wheel
mkdir "$SCRATCH/tests" "$SCRATCH/repository"
cp -R tests/python tests/remote tests/compat/1.1/package.py docs/python.md "$SCRATCH/tests"
cp -R "$BUILD/python/site" "$SCRATCH/from-wheel"
cp -R --parents pyproject.toml setup.py MANIFEST.in zarr.h docs/python.md ports/*.h ports/python/{native,zarrh} \
    "$SCRATCH/repository"

cd "$SCRATCH/repository"
git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm test
cd ..
# Unoptimised, which is quick, and under the strict warnings.
CFLAGS="-O0 ${WARNINGS:-} ${WERROR:-}" "$PYTHON" -m pip install -q --no-index --no-deps --no-build-isolation --no-cache-dir \
    --root-user-action ignore --target from-git "git+file://$SCRATCH/repository"
rm -rf repository

unset PYTHONDONTWRITEBYTECODE # Hundreds of processes import the package.
export OPENBLAS_NUM_THREADS=1
PYTHONPATH=$SCRATCH/from-wheel run_pytest tests/python
PYTHONPATH=$SCRATCH/from-wheel check "a program for 1.1" "$PYTHON" tests/package.py
# The spawned workers and the many arrays are the slow ones, and differ in nothing between the two.
PYTHONPATH=$SCRATCH/from-git run_pytest tests/python/test_scenarios.py -k "${FROM_GIT-fork and not many and not without}"
