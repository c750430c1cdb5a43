/* What the parts of zarr copy share. The work itself is zarr_copy.h's. */
#ifndef ZARR_COMMAND_COPY_H
#define ZARR_COMMAND_COPY_H
#include "command.h"
#include "zarr_copy.h"

#include <sys/stat.h>

/* copy_layout.c */
bool asks_for_layout(const invocation *run);
/* Fails if an option names a dimension that no array of FROM has. */
void check_dimension_names(invocation *from);
/* Overrides what `layout` has with the options that were given. */
void parse_layout(const invocation *from, const zarr_array_info *array, zarr_copy_layout *layout);

/* copy_temporary.c */
zarr_copy_temporary open_intermediate(invocation *to);

/* copy_npy.c */
typedef struct npy_source {
    invocation *run;
    FILE *file;
    npy_header header;
    const char *version; /* As file_version gave it at the start. */
} npy_source;
bool names_npy(const char *path);
/* Returns false if FROM is no .npy file. */
bool open_npy(invocation *from, npy_source *source);
/* Describes the file's array in `desc`, with the layout that the options ask for. */
zarr_copy_reader read_npy(npy_source *source, zarr_array_desc *desc);
void copy_to_npy(invocation *from, const invocation *to);
/* Text that changes when the file does. */
const char *file_version(const invocation *run, const struct stat *status);

/* copy_overlap.c. These fail if TO and the source, or that one of its keys, lie within each other. */
void refuse_overlap(const invocation *from, const invocation *to);
void refuse_npy_in_target(const npy_source *source, const invocation *to);
void refuse_key_in_target(const invocation *from, const char *key, const invocation *to);

#endif
