/* The stream's C tests record uint16 frames whose pixels follow from their number. */
#ifndef ZARR_TESTS_STREAM_UNIT_H
#define ZARR_TESTS_STREAM_UNIT_H
#include "check.h"
#include "zarr_stream.h"

enum { MAX_PIXELS = 40 * 40, FILL = 7 };

typedef struct stamp {
    double time;
    uint16_t gain;
} stamp;

/* main.c. A store in a new folder, whose name is in `folder` until the next call. */
zarr_store *new_directory(zarr_store_options options);
zarr_store *new_memory(zarr_store_options options);
extern char folder[1024];

/* recording.c */
/* (t, c, y, x) with two levels, shards of two steps, and a stamp for each frame. */
zarr_stream_desc small_image(void);
void give_stamps(zarr_stream_desc *desc);
size_t pixels_in_frame(const zarr_stream_desc *desc);
uint64_t frames_in_step(const zarr_stream_desc *desc);
/* The frame points into `pixels` and `values`. */
zarr_frame make_frame(const zarr_stream_desc *desc, uint64_t number, uint16_t *pixels, stamp *values);
zarr_stream_info info_of(const zarr_stream *stream);
/* Adds the frames that come before `end`. */
zarr_status add_frames(zarr_stream *stream, const zarr_stream_desc *desc, uint64_t end);
/* Opens or resumes, adds those frames, and closes. */
zarr_status record(zarr_store *store, const char *path, const zarr_stream_desc *desc, uint64_t end);
/* Checks that every array has so many frames, and then the fill value to the end of the step. */
bool check_recording(const char *name, zarr_store *store, const char *path, const zarr_stream_desc *desc,
                     uint64_t frames);

void run_model_tests(void);
void run_refusal_tests(void);
void run_fault_tests(void);
void run_queue_tests(void);
void run_process_tests(void);

#endif
