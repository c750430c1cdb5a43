/* What the parts of zarr copy share.
 *
 * The whole copy is first laid out in a draft: a memory store with the metadata that the target will have, at the same
 * paths. So whatever can be refused is refused before anything changes. Chunks that must be encoded anew pass through
 * the draft too, a box at a time. A node's metadata reaches the target last, so no reader finds a part of an array. */
#ifndef ZARR_COMMAND_COPY_H
#define ZARR_COMMAND_COPY_H
#include "command.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

typedef struct planned_node {
    const char *from, *to; /* Its paths. */
    uint32_t kind, format;
    bool moves_chunks;    /* The layout stays, so chunks are not decoded. */
    bool skips_absent;    /* Both sides read an absent chunk alike. */
    bool is_consolidated; /* A group that is to have consolidated metadata. */
    double bytes;         /* Its share of the progress bar. */
    uint64_t objects;
    size_t value_size; /* What one is taken to need in memory. */
} planned_node;

typedef struct copier {
    invocation *from, *to;
    FILE *npy; /* The source, if it is a .npy file. */
    npy_header header;
    zarr_store *draft;
    planned_node *nodes; /* A group comes before its children. */
    size_t count;
    uint64_t fingerprint; /* Of the source and the draft. An unfinished copy is resumed only if that is the same. */
    bool resumes;
    size_t resumed_node; /* Boxes before this place are done. */
    uint64_t resumed_box;
    double bytes_done, bytes;
} copier;

/* copy.c */
void note_checkpoint(const copier *copy, const planned_node *node, uint64_t boxes);
/* `file` is a part of the source, and may be a link. */
void refuse_within_target(const copier *copy, const char *file, const char *name);
void show_copied(const copier *copy, const planned_node *node, uint64_t done, uint64_t total);

/* copy_plan.c */
void plan_copy(copier *copy, uint32_t enclosing_format);
bool has_consolidated(invocation *run, const char *path, const zarr_node *node);

/* copy_layout.c */
/* Sets the compressor and the checksum. Returns false if there is more to the codecs than `desc` can say. */
bool read_codecs(const zarr_node *node, zarr_array_desc *desc);
/* The value of a member in checked JSON, or NULL; `object` may be NULL. */
const char *json_member(const char *object, const char *name);

/* copy_attributes.c. The first may change the fill value, and returns whether that took the place of an attribute.
 * The second edits the array at `path` in the draft, which has the source's attributes. */
bool translate_fill(const invocation *from, const zarr_node *source, zarr_array_desc *desc);
void translate_attributes(const copier *copy, const char *path, const zarr_node *source, const zarr_array_desc *desc,
                          bool fill_is_missing);

/* copy_chunks.c. Takes a box's chunks out of the draft; without `drafted`, copies all of the source's array in hand. */
void move_chunks(copier *copy, const planned_node *node, zarr_array *drafted, const zarr_region *box);

/* copy_values.c. Encodes the source's array in hand anew. */
void copy_values(copier *copy, const planned_node *node);

#endif
