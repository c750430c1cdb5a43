/* A walk visits the selected bytes of a decoded chunk in the order in which they are stored, and knows where each
 * belongs in the user's buffer. A codec can so serve a selection window by window, and skip what lies between. */
#ifndef ZARRI_WALK_H
#define ZARRI_WALK_H
#include "kernels.h"

#define ZARRI_WALK_DONE SIZE_MAX

typedef struct zarri_loop {
    size_t count;
    size_t at;
    size_t pitch;
    size_t user_pitch;
} zarri_loop;

typedef struct zarri_walk {
    uint8_t *user;
    zarri_loop *loops; /* Innermost first. */
    size_t depth;
    size_t run;      /* Bytes that are contiguous on both sides. */
    size_t unit;     /* Runs start and end at multiples of this. */
    size_t first;    /* The first selected byte, */
    size_t end;      /* the one after the last, */
    size_t selected; /* and how many there are. */
    size_t offset;   /* The next byte, or ZARRI_WALK_DONE. */
    size_t user_offset;
    size_t into_run;
    bool streaming; /* Whole cache lines go to the user past the caches. */
    uint8_t flip;   /* For Blosc alone: byte b of a value is stored as byte b ^ flip. */
} zarri_walk;

#define zarri_walk_flip(walk) (ZARRI_SHORTCUTS ? (size_t)(walk)->flip : 0)

/* A second walk that brings the user's bytes into the cache, a little at a time while a codec computes. Otherwise the
 * memory idles during LZ4, and the CPU during the shuffle. */
typedef struct zarri_lookahead {
    zarri_walk walk;
    zarri_loop loops[4];
    size_t limit; /* The chunk offset at which its steps stop. */
    size_t shift; /* How far beyond the walk's rows the fetched ones lie. */
    size_t step;
    size_t pace; /* The codec calls zarri_lookahead_step after each so many bytes. */
} zarri_lookahead;

#if ZARRI_SHORTCUTS
/* Covers the walk up to the offset `limit`, during `streams` streams. Returns NULL if that is of no use. */
ZARRI_PRIVATE zarri_lookahead *zarri_lookahead_begin(zarri_lookahead *ahead, const zarri_walk *walk, size_t limit,
                                                     size_t streams);
/* For a walk that is over. Covers the next chunk along the user's rows instead, which is likely to come next. */
ZARRI_PRIVATE void zarri_lookahead_to_neighbour(zarri_lookahead *ahead, size_t limit);
#else
#define zarri_lookahead_to_neighbour(ahead, limit) ((void)(ahead))
#define zarri_lookahead_begin(ahead, walk, limit, streams) ((void)(ahead), (void)(walk), (zarri_lookahead *)NULL)
#endif
ZARRI_PRIVATE void zarri_lookahead_step(zarri_lookahead *ahead);
ZARRI_PRIVATE void zarri_lookahead_reach(zarri_lookahead *ahead, size_t offset);

/* Starts a walk over one value of `size` bytes. `loops` needs room for every axis to be added. */
ZARRI_PRIVATE void zarri_walk_begin(zarri_walk *walk, const void *user, size_t size, zarri_loop *loops);
/* Repeats the walk `count` times, from `skip` bytes further into the chunk. Axes are added innermost first. */
ZARRI_PRIVATE void zarri_walk_add_axis(zarri_walk *walk, size_t skip, size_t count, size_t pitch, size_t user_pitch);
ZARRI_PRIVATE void zarri_walk_rewind(zarri_walk *walk);
/* Takes the next rows that lie below the chunk offset `limit`, if there are any. */
ZARRI_PRIVATE bool zarri_walk_next(zarri_walk *walk, size_t limit, zarri_rows *rows);

/* These move the walk through a window that holds the chunk's bytes from `base` to `base + size`. */
ZARRI_PRIVATE void zarri_walk_to_user(zarri_walk *walk, const uint8_t *window, size_t base, size_t size);
ZARRI_PRIVATE void zarri_walk_from_user(zarri_walk *walk, uint8_t *window, size_t base, size_t size);

#if ZARRI_FOR_SPEED
ZARRI_PRIVATE void zarri_copy_rows(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch,
                                   const zarri_rows *rows);
#endif

#if ZARRI_TYPED_LOOPS
/* If values follow each other along one loop in the chunk and along another for the user, gives the latter. */
ZARRI_PRIVATE const zarri_loop *zarri_transposed_loop(const zarri_walk *walk);
/* Moves all of such a walk, if it is at its start and the window holds all of it. Otherwise returns false. */
ZARRI_PRIVATE bool zarri_walk_transpose(zarri_walk *walk, uint8_t *window, size_t base, size_t size, bool to_user);
#else
#define zarri_walk_transpose(walk, window, base, size, to_user) false
#endif

#if defined(ZARRI_X86) && ZARRI_FOR_SPEED
#define ZARRI_STREAMING_STORES
/* Lets a walk stream if its runs are long enough. That saves fetching lines only to overwrite them, but the user
 * must fetch them afterwards. End it before another thread looks at the values. */
ZARRI_PRIVATE void zarri_walk_begin_streaming(zarri_walk *walk);
ZARRI_PRIVATE void zarri_walk_end_streaming(const zarri_walk *walk);
ZARRI_PRIVATE void zarri_stream_rows(const zarri_rows *rows, const uint8_t *window);
#else
#define zarri_walk_begin_streaming(walk) ((void)(walk))
#define zarri_walk_end_streaming(walk) ((void)(walk))
#endif

/* These cover all of the user's side, and leave the walk at its start. `value` has the size of one value. */
ZARRI_PRIVATE void zarri_walk_fill(zarri_walk *walk, const uint8_t *value, size_t size);
ZARRI_PRIVATE bool zarri_walk_holds_only(zarri_walk *walk, const uint8_t *value, size_t size);
/* Reverses each group of `width` bytes. */
ZARRI_PRIVATE void zarri_walk_swap(zarri_walk *walk, size_t width);

#endif
