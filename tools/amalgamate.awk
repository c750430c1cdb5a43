# Joins the sources into one header: awk -f tools/amalgamate.awk src/header.in
# A local include is replaced by its file: the first time only, unless it is a template (.inc).

function resolve(from, name,    path) {
    path = from
    sub(/[^\/]*$/, "", path)
    path = path name
    while (sub(/[^\/.]+\/\.\.\//, "", path)) {}
    return path
}

function emit(path,    line, parts, included, status) {
    while ((status = (getline line < path)) > 0) {
        if (line !~ /^#include "/) {
            print line
            continue
        }
        split(line, parts, "\"")
        included = resolve(path, parts[2])
        if (included in seen && included !~ /\.inc$/) continue
        if (count++) print "\n/* ---- " included " ---- */"
        seen[included] = 1
        emit(included)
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
