#!/bin/bash
# What each release promised: its names are unchanged, its programs and scripts work, and its stores open.
. tests/suite.sh
. tests/firmware/needs.sh
need_source "${FREERTOS_DIR:=$DEPS/freertos}/tasks.c"
need clang python3
need_codecs "$CC"
need_library "$CC" curl/curl.h -lcurl -lexpat -fsanitize=address,undefined
export LITTLEFS_DIR FATFS_DIR FREERTOS_DIR
build "$BUILD/zarr"

for release in tests/compat/[0-9]*; do
    for source in "$release"/*.c; do
        program=$BUILD/${source#tests/} && program=${program%.c}
        folder=$(mktemp -d "$SCRATCH/XXXXXX")
        cp -R "$release/stores/." "$folder"
        case $source in
        */board.c) check "$source" clang -fsyntax-only -Werror -I. -Iports @<(sed "s|DEPS|$DEPS|g" "$source.flags") "$source" ;;
        *) build "$program" && "$program" check "$folder" ;;
        esac
    done
done
python3 tests/compat/pins.py check
