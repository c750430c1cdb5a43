/* What info, stats and diff share. */
#ifndef ZARR_COMMAND_INSPECT_H
#define ZARR_COMMAND_INSPECT_H
#include "command.h"

/* stored_boxes.c */
typedef struct box_list {
    zarr_region **boxes; /* In C order of their starts. */
    size_t count;
} box_list;
/* Cuts the arrays in hand, which have one shape, into boxes that fit in memory. It gives those in which either stores
 * a chunk, and the first of the others. That one stands for the rest, which read as fill values. `other` may be NULL.
 */
box_list find_stored_boxes(invocation *one, invocation *other);
void free_boxes(const box_list *list);
/* In C order. */
int compare_positions(const uint64_t *one, const uint64_t *other);
/* Of the array in hand. */
slab read_box_values(invocation *run, const zarr_region *box);
void free_box_values(const invocation *run, slab *values);

/* stored_size.c */
typedef struct stored_size {
    uint64_t bytes;     /* Of chunks and metadata. */
    double value_bytes; /* In memory. NaN for values of variable length. */
} stored_size;
/* Adds that of the array in hand. It opens each object, which on a server is a request. */
zarr_status add_stored_size(invocation *run, stored_size *size);
void print_stored_size(FILE *out, const stored_size *size);
/* As members that follow others. */
void print_stored_size_as_json(FILE *out, const stored_size *size);

/* diff_attributes.c. Says how the attributes of two nodes differ, or returns NULL. Arrays must be in hand. */
const char *compare_attributes(const invocation *const runs[2], zarr_node *const nodes[2]);

#endif
