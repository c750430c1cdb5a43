#!/bin/bash
# Other people's stores and Blosc frames, through the command under ASan and UBSan. CORPUS names their folder.
. tests/suite.sh
export CORPUS=${CORPUS:-../shared/corpus}
[ -f "$CORPUS/expected.tsv" ] || skip "there is no corpus at $CORPUS"
need_codecs "$CC"
need_library "$CC" bzlib.h -lbz2
need_peers
need_library "$CC" zfp.h -lzfp
/usr/bin/python3 -c 'import numcodecs, zfpy' 2>/dev/null || skip "zfpy is not installed"
build "$BUILD/zarr-sanitized" "$BUILD/examples/bz2_codec"
ZARR_COMMAND=$BUILD/zarr-sanitized run_pytest tests/peers/test_corpus{,_zip}.py
run_pytest tests/readers/test_bz2_corpus.py
