#!/bin/bash
# The verdicts of tests/run.sh, on suites that end in each possible way.
. tests/suite.sh
mkdir "$SCRATCH/suites"

# judges SCRIPT VERDICT TOTALS [VARIABLE=VALUE]...
judges() {
    local status=0 fails=1
    echo "$1" >"$SCRATCH/suites/one.sh"
    env -u NO_SKIPS -u MAY_SKIP BUILD="$SCRATCH" SUITE_FOLDER="$SCRATCH/suites" "${@:4}" bash tests/run.sh \
        >"$SCRATCH/said" 2>&1 || status=$?
    [[ $3 != *" 0 failed" ]] || fails=0
    [ "$status" = "$fails" ] && grep -q "^one  *$2" "$SCRATCH/said" && [ "$(tail -n 1 "$SCRATCH/said")" = "$3" ]
}

check "a pass" judges 'echo 2 passed, 0 failed; echo 3 passed in 1.0s' ok "5 passed, 0 failed"
check "a failure with status 0" judges 'echo 2 passed, 3 failed' FAILED "2 passed, 3 failed"
check "a crash after a pass" judges 'echo 2 passed; kill -SEGV $$' FAILED "2 passed, 1 failed"
check "silence" judges true FAILED "0 passed, 1 failed"
check "errors beside a skip" judges 'echo 1 skipped, 2 errors; exit 1' FAILED "0 passed, 1 failed"
check "errors with status 0" judges 'echo 4 passed, 2 errors in 0.5s' FAILED "4 passed, 2 failed"
check "a crash after a skip" judges 'echo 2 passed, 1 skipped; exit 134' FAILED "2 passed, 1 failed"
check "a failure before a missing tool" judges 'echo 0 passed, 1 failed; exit 77' FAILED "0 passed, 1 failed"
check "a missing tool" judges 'exit 77' SKIPPED "0 passed, 0 failed"
check "a skipped test" judges 'echo 2 passed, 1 skipped' SKIPPED "2 passed, 0 failed"
check "a forbidden skip" judges 'exit 77' SKIPPED "0 passed, 1 failed" NO_SKIPS=1 MAY_SKIP=none
check "an excused skip" judges 'exit 77' SKIPPED "0 passed, 0 failed" NO_SKIPS=1 MAY_SKIP="two one"
check "a failure is not excused" judges 'echo 1 skipped; exit 1' FAILED "0 passed, 1 failed" NO_SKIPS=1 MAY_SKIP=one

names_the_failure_last() {
    judges 'echo FAILED that test; echo 0 passed, 1 failed' FAILED "0 passed, 1 failed" &&
        [ "$(tail -n 2 "$SCRATCH/said" | head -n 1)" = "one: FAILED that test" ]
}
check "a failure is named beside the totals" names_the_failure_last
