#!/bin/bash
# Runs the suites in tests/suites, or those named, and adds up their counts. With NO_SKIPS=1 a skip is a failure,
# unless MAY_SKIP names that suite.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
logs=${BUILD:-build}/logs
mkdir -p "$logs"

if [ "${1:-}" = --one ]; then
    TIMEFORMAT='%0R %0U %0S'
    times=$({ time bash "tests/suites/$2.sh" >"$logs/$2.log" 2>&1 </dev/null; } 2>&1)
    echo "$? $times" >"$logs/$2.status"
    exit
fi

suites=("$@")
if [ $# = 0 ]; then
    for file in tests/suites/*.sh; do suites+=("$(basename "$file" .sh)"); done
fi
rm -f "$logs"/*.status
jobs=$(($(getconf _NPROCESSORS_ONLN) + 1))
command -v flock >/dev/null || jobs=1

# The longest start first, so that the cores stay busy to the end.
longest=(remote cross sanitizers fuzz compilers scenarios command aarch64 races peers types windows)
{
    printf '%s\n' "${longest[@]}" | grep -xF "$(printf '%s\n' "${suites[@]}")"
    printf '%s\n' "${suites[@]}" | grep -vxF "$(printf '%s\n' "${longest[@]}")"
} | xargs -n 1 -P "${JOBS:-$jobs}" bash tests/run.sh --one

# count SUITE WORD
count() {
    grep -aoE "[0-9]+ $2" "$logs/$1.log" | awk '{ sum += $1 } END { print sum + 0 }'
}

passed=0 failed=0 skipped=()
for suite in "${suites[@]}"; do
    status=1 seconds=0 user=0 system=0
    read -r status seconds user system <"$logs/$suite.status"
    good=$(count "$suite" passed) bad=$(count "$suite" failed)
    if [ "$status" = 77 ] || [ "$(count "$suite" skipped)" != 0 ]; then
        printf '%-14s SKIPPED %s\n' "$suite" "$(tail -n 1 "$logs/$suite.log" | sed 's/^SKIP://')"
        skipped+=("$suite")
        [ "${NO_SKIPS:-0}" = 0 ] || [[ " ${MAY_SKIP:-} " = *" $suite "* ]] || bad=$((bad + 1))
    elif [ "$status" != 0 ] || [ "$good" = 0 ] || [ "$bad" != 0 ]; then
        [ "$bad" != 0 ] || bad=1
        tail -n 60 "$logs/$suite.log" | sed 's/^/    | /'
        printf '%-14s FAILED; the rest is in %s\n' "$suite" "$logs/$suite.log"
    else
        printf '%-14s ok %5d tests %4d s, %3d of CPU\n' "$suite" "$good" "$seconds" $((user + system))
    fi
    passed=$((passed + good)) failed=$((failed + bad))
done
[ ${#skipped[@]} = 0 ] || echo "SKIPPED SUITES: ${skipped[*]} (tools/setup.sh installs their tools)"
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
