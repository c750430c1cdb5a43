/* What we write after the JSON of an array's metadata, where other readers see only white space: lines in which a space
 * is a 0 and a tab a 1. A dataset's commit mark comes first, and then a lease's token. See docs/on-disk.md. */
#ifndef ZARRI_TRAILER_H
#define ZARRI_TRAILER_H
#include "format.h"

/* The key, below a dataset's group, of the attributes of a commit that is unfinished. */
#define ZARRI_INTENT_NAME ".zcommit"

enum { ZARRI_MARK_BITS = 48, ZARRI_TOKEN_BITS = 64 };

/* The line of the mark after the JSON value `root`, or NULL. */
ZARRI_PRIVATE const char *zarri_find_commit_mark(const char *root);
/* Whether a dataset's commit set the array's present length, and along which axis. Any other change of that length
 * makes the mark void. */
ZARRI_PRIVATE bool zarri_is_marked(const char *root, uint32_t *axis);

/* Whether the last line after `root` is a lease's token, and which. */
ZARRI_PRIVATE bool zarri_find_token(const char *root, uint64_t *token);

#ifndef ZARR_NO_WRITE
/* Writes a line with the lowest `count` bits, the lowest first. */
ZARRI_PRIVATE void zarri_add_bit_line(zarri_text *text, uint64_t bits, unsigned count);
/* Writes the end of the line of `root`, and its mark if it has one. */
ZARRI_PRIVATE void zarri_add_commit_mark_of(zarri_text *text, const char *root);
/* Replaces a document of ours with one whose trailer is a mark. */
ZARRI_PRIVATE zarr_status zarri_put_commit_mark(zarri_call *call, char **document, uint32_t axis, uint64_t length);
#if ZARRI_CONSOLIDATION
/* Cuts the trailer off a document of ours, if it starts with a mark. */
ZARRI_PRIVATE void zarri_drop_commit_mark(char *document);
#else
#define zarri_drop_commit_mark(document) ((void)0)
#endif
#endif

#endif
