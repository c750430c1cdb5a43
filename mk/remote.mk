# Programs for the suite on S3 and HTTP.
# make bench-remote [TASKS=REGEX]  speed on S3 beside the peers, with 20 ms added to each request; part of make bench ONLY=all
.PHONY: bench-remote

REMOTE := $(BUILD)/remote
REMOTE_PORTS := zarr.h ports/zarr_s3.h ports/zarr_http.h
REMOTE_LIBS := -lcurl -lexpat -pthread
REMOTE_COMPILE = $(CC) -std=c99 $(WARNINGS) $(WERROR) -D_GNU_SOURCE -I. -Iports
REMOTE_CLIENT := tests/remote/client.c tests/remote/ports.c
MPICC ?= $(firstword $(wildcard /usr/bin/mpicc.mpich) mpicc)

$(REMOTE)/client: $(REMOTE_CLIENT) $(BUILD)/sanitized.o $(REMOTE_PORTS) ports/zarr_conformance.h
	@mkdir -p $(@D)
	$(REMOTE_COMPILE) $(SANITIZE) $(filter %.c %.o,$^) -o $@ $(CODEC_LIBS) $(REMOTE_LIBS) -lm

$(REMOTE)/client-tsan: $(REMOTE_CLIENT) $(BUILD)/tsan.o $(REMOTE_PORTS) ports/zarr_conformance.h
	@mkdir -p $(@D)
	$(REMOTE_COMPILE) -g1 -fsanitize=thread $(filter %.c %.o,$^) -o $@ $(CODEC_LIBS) $(REMOTE_LIBS) -lm

$(REMOTE)/worker: $(wildcard tests/safety/worker/*.[ch] tests/safety/spy.[ch]) tests/remote/ports.c $(BUILD)/full.o $(REMOTE_PORTS)
	@mkdir -p $(@D)
	$(REMOTE_COMPILE) -DON_S3 $(filter %.c %.o,$^) -o $@ $(CODEC_LIBS) $(REMOTE_LIBS) -lm

$(BUILD)/examples/mpi/heat: examples/mpi/heat.c $(BUILD)/plain.o $(REMOTE_PORTS)
	@mkdir -p $(@D)
	$(MPICC) -std=c99 $(WARNINGS) $(WERROR) $(LINKED) -I. -Iports $(filter %.c %.o,$^) -o $@ $(REMOTE_LIBS) -lm

$(REMOTE)/bench.so: tests/remote/bench.c $(BUILD)/full.o $(REMOTE_PORTS)
	@mkdir -p $(@D)
	@$(REMOTE_COMPILE) $(CFLAGS) -shared -fPIC $(filter %.c %.o,$^) -o $@ -Wl,-Bsymbolic $(CODEC_LIBS) $(REMOTE_LIBS) -lm

$(REMOTE)/delay: tests/remote/delay.c
	@mkdir -p $(@D)
	@$(REMOTE_COMPILE) $(CFLAGS) $< -o $@ -pthread

bench-remote: $(REMOTE)/bench.so $(REMOTE)/delay
	@$(PYTHON) -B tests/remote/bench.py '$(TASKS)'

ifeq ($(ONLY),all)
bench: bench-remote
endif
