#ifndef ZARR_COMMAND_CREDENTIALS_H
#define ZARR_COMMAND_CREDENTIALS_H
#include "command.h"
#include "zarr_s3.h"

/* Completes the options if the environment names a credential process or an AWS profile. Fails if that gives no keys.
 */
void choose_credentials(invocation *run, zarr_s3_options *s3);

#endif
