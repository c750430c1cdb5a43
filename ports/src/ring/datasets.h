/* What the sources share that need an allocator and zarr.h's implementation. */
#ifndef ZARRI_RING_DATASETS_H
#define ZARRI_RING_DATASETS_H
#include "ring.h"
#ifndef ZARR_RING_NO_DATASETS

/* Defaults that suit a PC, or a microcontroller. */
#ifdef ZARR_NO_OS
#define ZARRI_RING_BY_HOST(hosted, bare) ((size_t)(bare))
#else
#define ZARRI_RING_BY_HOST(hosted, bare) ((size_t)(hosted))
#endif

/* memory.c */
/* `given` may be NULL for malloc. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_choose_allocator(zarr_allocator *chosen, const zarr_allocator *given,
                                                           zarr_error *error);
/* Returns NULL with ZARR_ERR_MEMORY in `error`. */
ZARRI_RING_PRIVATE void *zarri_ring_allocate(const zarr_allocator *allocator, size_t size, zarr_error *error);
ZARRI_RING_PRIVATE void zarri_ring_release(const zarr_allocator *allocator, void *memory);
typedef struct zarri_ring_buffer {
    uint8_t *bytes;
    size_t size, capacity;
} zarri_ring_buffer;
/* Makes room for `more` bytes after the present ones. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_reserve(const zarr_allocator *allocator, zarri_ring_buffer *buffer,
                                                  size_t more, zarr_error *error);
ZARRI_RING_PRIVATE zarr_status zarri_ring_add(const zarr_allocator *allocator, zarri_ring_buffer *buffer,
                                              const void *bytes, size_t size, zarr_error *error);

/* text.c. The first two write a NUL too, and return where that is. */
ZARRI_RING_PRIVATE char *zarri_ring_spell_text(char *out, const char *text);
ZARRI_RING_PRIVATE char *zarri_ring_spell_number(char *out, uint64_t number);
/* The lowest `digits` of them. */
ZARRI_RING_PRIVATE char *zarri_ring_spell_hex(char *out, uint64_t number, unsigned digits);
/* The group's attributes that say how far a ring has come, as JSON with a NUL. `extra` is more members, each with a
 * comma before it. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_spell_attributes(const zarr_allocator *allocator, zarri_ring_buffer *json,
                                                           const zarri_ring_buffer *introduction, uint64_t next_row,
                                                           uint64_t lost_rows, const char *extra, zarr_error *error);
/* The identity that ends an introduction. */
ZARRI_RING_PRIVATE uint64_t zarri_ring_identity_of(const zarri_ring_buffer *introduction);

/* declaration.c */
/* Makes a description with packed rows, in one allocation that holds its texts too. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_parse(zarr_dataset_desc **desc, const uint8_t *bytes, size_t size,
                                                const zarr_allocator *allocator, zarr_error *error);

/* Copies a ring's declaration and identity into `introduction`. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_introduce(const zarr_allocator *allocator, zarri_ring_buffer *introduction,
                                                    const zarr_ring *ring, zarr_error *error);

/* read_ahead.c. Serves many small reads from one large one, for a flash that does not change meanwhile. */
typedef struct zarri_ring_read_ahead {
    zarr_flash source;
    uint8_t *block;
    uint32_t block_size, start;
    bool is_loaded, is_readable;
} zarri_ring_read_ahead;
/* Returns a read-only flash like `source`. `block_size` is a power of two. */
ZARRI_RING_PRIVATE zarr_flash zarri_ring_reading_ahead(zarri_ring_read_ahead *ahead, const zarr_flash *source,
                                                       uint8_t *block, uint32_t block_size);

/* dump.c. A ring that we allocated, within `size` bytes of which only `read` and `size` are known at first. */
typedef struct zarri_ring_image {
    zarr_ring ring; /* First, so that each is the other. */
    zarr_allocator allocator;
    zarr_flash flash; /* Its context is this image. */
    zarr_ring_options options;
    zarr_dataset_desc *stored_desc;
    uint32_t size, start; /* The ring lies at `start`, which the callbacks add. */
    const uint8_t *bytes;
    void (*close)(struct zarri_ring_image *image);
    zarr_status (*settle)(struct zarri_ring_image *image, zarr_error *error); /* Optional: runs after each mount. */
} zarri_ring_image;
/* `size` is that of a struct which starts with an image. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_new_image(zarri_ring_image **image, size_t size,
                                                    const zarr_allocator *allocator, zarr_error *error);
ZARRI_RING_PRIVATE zarr_status zarri_ring_allocate_work(zarri_ring_image *image, zarr_error *error);
/* Sets the geometry and the start from the first intact header. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_find_geometry(zarri_ring_image *image, zarri_ring_header *header,
                                                        zarr_error *error);
/* Finds the ring and mounts it. A NULL `desc` is read from it. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_mount_image(zarri_ring_image *image, const zarr_dataset_desc *desc,
                                                      zarr_error *error);
/* Gives the ring to the caller, or closes it. */
ZARRI_RING_PRIVATE zarr_status zarri_ring_hand_over(zarr_ring **ring, zarri_ring_image *image, zarr_status status);

#endif
#endif
