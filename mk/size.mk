.PHONY: size
size: zarr.h
	@bash tests/firmware/size.sh
