# Joins the sources into one header: awk -f tools/amalgamate.awk src/header.in
# A local include is replaced by its file: the first time only, unless it is a template (.inc). A name with * stands
# for its matches, in the order of their bytes. A port's include of zarr.h or of another port stays.

function resolve(from, name,    path) {
    path = from
    sub(/[^\/]*$/, "", path)
    path = path name
    while (sub(/[^\/.]+\/\.\.\//, "", path)) {}
    return path
}

function include(path) {
    if (path in seen && path !~ /\.inc$/) return
    if (count++) print "\n/* ---- " path " ---- */"
    seen[path] = 1
    emit(path)
}

function emit(path,    line, parts, listing, included, status) {
    while ((status = (getline line < path)) > 0) {
        if (line !~ /^#include "/ || line ~ /^#include "zarr(_[a-z0-9]+)?\.h"/) {
            print line
            continue
        }
        split(line, parts, "\"")
        listing = "LC_ALL=C ls " resolve(path, parts[2])
        if (listing !~ /\*/) include(resolve(path, parts[2]))
        else while ((listing | getline included) > 0) include(included)
    }
    if (status < 0) {
        print "cannot read " path > "/dev/stderr"
        exit 1
    }
    close(path)
}

BEGIN {
    emit(ARGV[1])
    exit
}
