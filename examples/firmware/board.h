/* What the logger needs from a board. */
#ifndef BOARD_H
#define BOARD_H
#include "lfs.h"

/* The flash that is set aside for the log. */
extern const struct lfs_config board_flash;

#endif
