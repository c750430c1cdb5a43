/* What the station needs from a board. */
#ifndef BOARD_H
#define BOARD_H
#include "zarr_ring.h"

/* The flash that is set aside for the ring. */
extern const zarr_flash board_flash;

/* Starts the serial line and the clock. */
void board_start(void);
uint32_t board_milliseconds(void);
uint64_t board_random(void);
void board_send(const void *bytes, size_t size);
/* Returns a byte from the serial line, or -1 if none is waiting. */
int board_receive(void);

#endif
