name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.machine }}
    strategy:
      fail-fast: false
      matrix:
        # The corpus is not in the repository, and Wine cannot run x86-64 programs on Arm.
        include:
          - { machine: x86-64, runner: ubuntu-24.04, may-skip: corpus }
          - { machine: Arm, runner: ubuntu-24.04-arm, may-skip: corpus windows }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    container:
      image: debian:12
      # The suites trace their own programs, switch off address randomisation for TSan, and keep stores in /dev/shm.
      options: --cap-add SYS_PTRACE --security-opt seccomp=unconfined --shm-size 4g
    steps:
      - name: Install what the next two steps need
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run
        env:
          MAY_SKIP: ${{ matrix.may-skip }}
