#!/bin/bash
# Threads that share a handle, on every kind of store, against the model and under TSan.
. tests/safety/scratch.sh
need_codecs "$CC"
need_library "$CC" pthread.h -fsanitize=thread
build "$BUILD/safety/thread/mixed" "$BUILD/safety/thread/dataset_threads"
TSAN_OPTIONS=halt_on_error=1 "$BUILD/safety/thread/mixed" threads
build "$BUILD/safety/thread/shared_pool"
"$BUILD/safety/thread/shared_pool"
TSAN_OPTIONS=halt_on_error=1 "$BUILD/safety/thread/dataset_threads"
