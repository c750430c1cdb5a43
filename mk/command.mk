# The zarr command. It takes URLs if libcurl and Expat are there, makes pictures if libpng is, and reads CSV if libcsv is:
# WITH_CURL=, WITH_PNG= or WITH_CSV= leaves one out. Each is looked for once, and only when the command is built.
command_links = $(shell { printf '\043include <%s>\n' $1; echo 'int main(void) { return !$2; }'; } | \
    $(call links_with,$3) && echo 1)
# That constant came with libcurl 7.87, the oldest that the ports take.
WITH_CURL = $(eval WITH_CURL := $(call command_links,curl/curl.h expat.h,\
    curl_version_info(CURLVERSION_ELEVENTH),-lcurl -lexpat))$(WITH_CURL)
# Where libcurl is a shared ELF library, the command loads it by this name with the first URL. LIBCURL_FILE= links it.
LIBCURL_FILE = $(eval LIBCURL_FILE := $(shell out=$$(mktemp) || exit; trap 'rm -f "$$out"' EXIT; \
    printf '\043include <curl/curl.h>\nint main(void) { return !curl_version(); }' | \
    $(CC) $(CPPFLAGS) -x c - -o "$$out" $(LDFLAGS) -lcurl -ldl 2>/dev/null && \
    $(CROSS)readelf -d "$$out" 2>/dev/null | sed -n 's/.*NEEDED.*\[\(libcurl.*\)\]/\1/p'))$(LIBCURL_FILE)
CURL_FLAGS = -DWITH_CURL $(if $(LIBCURL_FILE),-DLIBCURL_FILE='"$(LIBCURL_FILE)"')
CURL_LIBS = $(if $(LIBCURL_FILE),-ldl,-lcurl) -lexpat
WITH_PNG = $(eval WITH_PNG := $(call command_links,png.h,png_access_version_number(),-lpng -lz -lm))$(WITH_PNG)
WITH_CSV = $(eval WITH_CSV := $(call command_links,csv.h,csv_strerror(0),-lcsv))$(WITH_CSV)
# The libraries behind ports/zarr_codecs.h. WITH_BZ2=, WITH_LZMA= or WITH_ZFP= leaves one out.
WITH_BZ2 = $(eval WITH_BZ2 := $(call command_links,bzlib.h,BZ2_bzlibVersion(),-lbz2))$(WITH_BZ2)
WITH_LZMA = $(eval WITH_LZMA := $(call command_links,lzma.h,lzma_version_number(),-llzma))$(WITH_LZMA)
WITH_ZFP = $(eval WITH_ZFP := $(call command_links,zfp.h,zfp_field_blocks(0),-lzfp -lm))$(WITH_ZFP)
MORE_CODECS = $(foreach name,BZ2 LZMA ZFP,$(if $(WITH_$(name)),-DZARR_CODECS_USE_$(name)))
MORE_CODEC_LIBS = $(if $(WITH_BZ2),-lbz2) $(if $(WITH_LZMA),-llzma) $(if $(WITH_ZFP),-lzfp)

COMMAND_SOURCES := $(wildcard examples/zarr/*.c)
COMMAND_HEADERS := $(wildcard examples/zarr/*.h ports/*.h)
# With -iquote, headers that an earlier release installed do not win through CPPFLAGS.
COMMAND_FLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -iquote . -iquote ports $(MORE_CODECS) \
    $(if $(WITH_CURL),$(CURL_FLAGS)) $(if $(WITH_PNG),-DWITH_PNG) $(if $(WITH_CSV),-DWITH_CSV)
COMMAND_LIBS = $(if $(WITH_CURL),$(CURL_LIBS)) $(if $(WITH_PNG),-lpng) $(if $(WITH_CSV),-lcsv) $(CODEC_LIBS) \
    $(MORE_CODEC_LIBS) -lm -pthread $(if $(ON_APPLE),-liconv)

$(BUILD)/zarr: $(BUILD)/full.o
$(BUILD)/zarr-sanitized: $(BUILD)/sanitized.o
$(BUILD)/zarr $(BUILD)/zarr-sanitized: $(COMMAND_SOURCES) $(COMMAND_HEADERS)
	$(COMPILE) $(if $(findstring sanitized,$(@F)),$(SANITIZE)) $(COMMAND_FLAGS) $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(COMMAND_LIBS)

# make command-soak  runs random commands on 300 trees, where make test has 6.
.PHONY: command-soak
command-soak:
	COMMAND_SEEDS=$(or $(COMMAND_SEEDS),300) $(MAKE) test SUITES=copy

$(BUILD)/commit_rows: tests/peers/commit_rows.c tests/check.h $(BUILD)/full.o
	$(COMPILE) -Itests $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(CODEC_LIBS) -pthread

# make sync-soak  syncs 10,000 chunks to MinIO through 100 kills, and measures the memory for a million chunks.
.PHONY: sync-soak
sync-soak:
	SYNC_SOAK=1 $(MAKE) test SUITES=sync

# make rechunk  turns 1 and 4 GiB of maps into series in RECHUNK_DIR, and checks the bytes read and the peak memory.
.PHONY: rechunk
rechunk: $(BUILD)/zarr
	$(PYTHON) tests/peers/rechunk.py $< $(or $(RECHUNK_DIR),$(BUILD)) 1 4
