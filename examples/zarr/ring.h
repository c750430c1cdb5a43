/* What the command's sources for rings share. Those that others call are in command.h. */
#ifndef ZARR_COMMAND_RING_H
#define ZARR_COMMAND_RING_H
#include "command.h"

/* ring_path.c */
zarr_ring_file_options ring_file_options(const invocation *run, bool read_only);
zarr_ring_info ring_info(const invocation *run);
/* A gap visitor, whose context is the invocation. */
void warn_of_gap(void *context, const zarr_ring_gap *gap);

#endif
