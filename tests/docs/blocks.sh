# shellcheck shell=bash
# For suites that build what the README and docs/installing.md show; follows tests/suite.sh.

# blocks LANGUAGE PAGE...: the text of those pages' blocks in that language.
blocks() {
    (cd "$CHECKOUT" && awk -v opening="\`\`\`$1" '/^```$/ { inside = 0 } inside; $0 == opening { inside = 1 }' "${@:2}")
}
CHECKOUT=$PWD

# as_a_user COMMAND...: with none of the project's settings, and unoptimised, which is quicker to build.
as_a_user() {
    env -i PATH="$PATH" HOME="$SCRATCH/home" CFLAGS=-O0 "$@"
}

# shows_the_row COMMAND...: it runs the README's program.
shows_the_row() {
    [ "$("$@")" = "wind[1] = 4 5 6" ]
}

# Unpacks the release's archive as $release, and enters a folder with the README's program. linked.c is that program
# without the implementation.
start_outside_the_checkout() {
    make -s BUILD="$SCRATCH/dist" dist
    tar -xzf "$SCRATCH"/dist/zarr-*.tar.gz -C "$SCRATCH"
    # shellcheck disable=SC2034 # It is for the suite.
    release=$(echo "$SCRATCH"/zarr-*)
    mkdir "$SCRATCH/home" "$SCRATCH/app"
    cd "$SCRATCH/app" || exit
    blocks c README.md >app.c
    grep -v ZARR_IMPLEMENTATION app.c >linked.c
}

# cmake_builds FOLDER SOURCE LINES OPTION...: FOLDER/build/app, in a project that LINES complete.
cmake_builds() {
    mkdir -p "$1"
    printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(app C)' "add_executable(app ../$2)" "$3" >"$1/CMakeLists.txt"
    as_a_user cmake -S "$1" -B "$1/build" "${@:4}" && as_a_user cmake --build "$1/build"
}
