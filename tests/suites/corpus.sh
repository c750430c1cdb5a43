#!/bin/bash
# Other people's stores and Blosc frames, through the command under ASan and UBSan. CORPUS names their folder.
. tests/suite.sh
export CORPUS=${CORPUS:-../shared/corpus}
[ -f "$CORPUS/expected.tsv" ] || skip "there is no corpus at $CORPUS"
need_codecs "$CC"
need_peers
build BUILD="$BUILD/sanitized" CFLAGS="-O1 -fsanitize=address,undefined -fno-sanitize-recover=all" "$BUILD/sanitized/zarr"
ZARR_COMMAND=$BUILD/sanitized/zarr run_pytest tests/peers/test_corpus.py
