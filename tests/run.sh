#!/bin/bash
# Runs the suites in tests/suites, or those named, and adds up their counts. With NO_SKIPS=1 a skip is a failure,
# unless MAY_SKIP names that suite. SUITE_FOLDER names another folder of suites.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
logs=${BUILD:-build}/logs
folder=${SUITE_FOLDER:-tests/suites}
mkdir -p "$logs"

if [ "${1:-}" = --one ]; then
    TIMEFORMAT='%0R %0U %0S'
    times=$({ time bash "$folder/$2.sh" >"$logs/$2.log" 2>&1 </dev/null; } 2>&1)
    echo "$? $times" >"$logs/$2.status"
    exit
fi

suites=("$@")
if [ $# = 0 ]; then
    for file in "$folder"/*.sh; do suites+=("$(basename "$file" .sh)"); done
fi
rm -f "$logs"/*.status
jobs=$(($(getconf _NPROCESSORS_ONLN) + 1))
command -v flock >/dev/null || jobs=1

# The longest start first, so that the cores stay busy to the end.
longest=(python remote cross sanitizers fuzz compilers scenarios command aarch64 races peers types windows)
{
    printf '%s\n' "${longest[@]}" | grep -xF "$(printf '%s\n' "${suites[@]}")"
    printf '%s\n' "${suites[@]}" | grep -vxF "$(printf '%s\n' "${longest[@]}")"
} | xargs -n 1 -P "${JOBS:-$jobs}" bash tests/run.sh --one

# count SUITE PATTERN: the sum of the numbers that PATTERN follows in the log.
count() {
    grep -aoE "[0-9]+ $2" "$logs/$1.log" | awk '{ sum += $1 } END { print sum + 0 }'
}

may_skip() {
    [ "${NO_SKIPS:-0}" = 0 ] || [[ " ${MAY_SKIP:-} " = *" $1 "* ]]
}

# Failures and skips are judged apart, so that neither hides the other.
passed=0 failed=0 skipped=() failing=()
for suite in "${suites[@]}"; do
    status=1 seconds=0 user=0 system=0
    read -r status seconds user system <"$logs/$suite.status"
    good=$(count "$suite" passed) skips=$(count "$suite" skipped)
    bad=$(count "$suite" '(failed|errors? in [0-9.]+s)') # The second is how pytest ends its summary.
    [ "$status" != 77 ] || status=0 skips=$((skips + 1))
    if [ "$bad" = 0 ] && { [ "$status" != 0 ] || [ $((good + skips)) = 0 ]; }; then bad=1; fi
    if [ "$bad" != 0 ]; then
        tail -n 60 "$logs/$suite.log" | sed 's/^/    | /'
        printf '%-14s FAILED; the rest is in %s\n' "$suite" "$logs/$suite.log"
        failing+=("$suite")
    elif [ "$skips" != 0 ]; then
        printf '%-14s SKIPPED %s\n' "$suite" "$(tail -n 1 "$logs/$suite.log" | sed 's/^SKIP://')"
        may_skip "$suite" || bad=1
    else
        printf '%-14s ok %5d tests %4d s, %3d of CPU\n' "$suite" "$good" "$seconds" $((user + system))
    fi
    [ "$skips" = 0 ] || skipped+=("$suite")
    passed=$((passed + good)) failed=$((failed + bad))
done
# The failures are named again at the end, which is all that many logs keep.
for suite in ${failing[@]+"${failing[@]}"}; do
    grep -aE '^(FAILED|ERROR|E  )' "$logs/$suite.log" | tail -n 12 | cut -c 1-200 | sed "s/^/$suite: /"
done
[ ${#skipped[@]} = 0 ] || echo "SKIPPED SUITES: ${skipped[*]} (tools/setup.sh installs their tools)"
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
