#!/bin/bash
# What each release promised: its names are unchanged, its programs and scripts work, and its stores open.
. tests/suite.sh
. tests/firmware/needs.sh
need_source "${FREERTOS_DIR:=$DEPS/freertos}/tasks.c"
need clang c++ python3
need_codecs "$CC"
need_library "$CC" curl/curl.h -lcurl -lexpat -fsanitize=address,undefined
export LITTLEFS_DIR FATFS_DIR FREERTOS_DIR
need_library "$CC" png.h -lpng -lcsv -lbz2 -llzma -lzfp
build "$BUILD/zarr"
export ZARR=$PWD/$BUILD/zarr USED=$SCRATCH/used
[[ $BUILD != /* ]] || ZARR=$BUILD/zarr

# For the releases' scripts. It notes each command with each of its flags.
zarr() {
    printf '%s\n' "${@/#/$1 }" >>"$USED"
    "$ZARR" "$@"
}
export -f zarr

# copy_of_stores RELEASE
copy_of_stores() {
    local folder
    folder=$(mktemp -d "$SCRATCH/XXXXXX") || return
    [ ! -d "$1/stores" ] || cp -R "$1/stores/." "$folder" || return
    echo "$folder"
}

script_works() (
    script=$PWD/$2
    cd "$(copy_of_stores "$1")" && bash "$script"
)

every_flag_is_used() {
    local command
    for command in $("$ZARR" --help | awk '/^  [a-z]/ { print $1 }'); do
        "$ZARR" "$command" --help | awk -v command="$command" '/^  --/ { print command, $1 }'
    done >"$SCRATCH/offered"
    [ -s "$SCRATCH/offered" ] && ! grep -vxFf "$USED" "$SCRATCH/offered"
}

for release in tests/compat/[0-9]*; do
    for source in "$release"/*.c*; do
        program=$BUILD/${source#tests/} && program=${program%.c*}
        case $source in
        *.flags) ;;
        */board.c)
            read -r -a flags < <(sed "s|DEPS|$DEPS|g" "$source.flags" | xargs)
            check "$source" clang -fsyntax-only -Werror -I. -Iports "${flags[@]}" "$source"
            ;;
        *)
            build "$program"
            "$program" check "$(copy_of_stores "$release")"
            ;;
        esac
    done
    for script in "$release"/commands*.sh; do check "$script" script_works "$release" "$script"; done
done
check "every flag is in a script" every_flag_is_used
python3 tests/compat/pins.py check
