$(BUILD)/examples/bz2_codec: LDFLAGS += -lbz2
