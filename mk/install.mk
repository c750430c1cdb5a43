# make lib              libzarr.a and the shared library, in build/lib
# make install          those, the headers, and the files for pkg-config and CMake. It takes PREFIX and DESTDIR.
# make install-command  the zarr command
# make uninstall        removes what both installed
# make dist             build/zarr-VERSION.tar.gz
# WITH="zstd lz4 zlib libdeflate" names the compression libraries to build on. By default they are those that link.
# PORTS="s3 zip copy cf stream" names the ports that the libraries hold; s3 includes http. By default, all that link.
.PHONY: lib install install-command uninstall dist ALWAYS
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR ?= $(PREFIX)/lib

VERSION := $(shell sed -n 's/^.define ZARR_VERSION "\(.*\)"/\1/p' src/public/preamble.h)
# Structs grow between minor versions, so the binary interface is named by both numbers.
ABI := $(basename $(VERSION))
PUBLIC_HEADERS := zarr.h $(wildcard ports/*.h ports/*.hpp)

SWITCH.zstd := -DZARR_USE_ZSTD
SWITCH.lz4 := -DZARR_USE_LZ4
SWITCH.zlib := -DZARR_USE_ZLIB
SWITCH.libdeflate := -DZARR_USE_LIBDEFLATE
link_flag = -l$(patsubst lib%,%,$(subst zlib,z,$1))
links = $(shell echo 'int main(void) { return 0; }' | \
    $(call links_with,-include $1.h $(call link_flag,$1)) && echo $1)
# Asks the compiler only if it is needed, and then once.
WITH ?= $(eval WITH := $(strip $(foreach name,zstd lz4,$(call links,$(name))) \
    $(if $(call links,zlib),zlib $(call links,libdeflate))))$(WITH)
WITH_SWITCHES = $(foreach name,$(WITH),$(or $(SWITCH.$(name)),$(error WITH takes zstd, lz4, zlib and libdeflate; not $(name))))
WITH_LIBS = $(foreach name,$(WITH),$(call link_flag,$(name))) -pthread

PORT_LIBS.s3 := -lcurl -lexpat
PORT_LIBS.http := -lcurl
PORT_LIBS.zip := -lz
# That constant came with libcurl 7.87, the oldest that the ports take.
has_curl = $(call command_links,curl/curl.h,curl_version_info(CURLVERSION_ELEVENTH),-lcurl)
remote_port = $(if $(WITH_CURL),s3,$(if $(has_curl),http))
PORTS ?= $(eval PORTS := $(strip $(remote_port) $(if $(filter zlib,$(WITH)),zip) copy cf stream))$(PORTS)
CHOSEN_PORTS = $(if $(filter s3,$(PORTS)),$(filter-out http,$(PORTS)),$(PORTS))
PORT_LIBS = $(strip $(foreach port,$(CHOSEN_PORTS),$(PORT_LIBS.$(port))) $(if $(PORTS),-lm))

ON_APPLE := $(findstring -apple-,$(shell $(CC) -dumpmachine 2>/dev/null))
ifneq ($(ON_APPLE),)
SHARED := libzarr.dylib
SONAME := libzarr.$(ABI).dylib
SHARED_FILE := libzarr.$(VERSION).dylib
SHARED_FLAGS := -dynamiclib -install_name @rpath/$(SONAME)
else
SHARED := libzarr.so
SONAME := $(SHARED).$(ABI)
SHARED_FILE := $(SHARED).$(VERSION)
SHARED_FLAGS := -shared -Wl,-soname,$(SONAME),-z,defs
endif
# link_names FOLDER
link_names = ln -sf $(SHARED_FILE) "$1/$(SONAME)" && ln -sf $(SONAME) "$1/$(SHARED)"

lib: $(BUILD)/lib/libzarr.a $(BUILD)/lib/$(SHARED_FILE)

# It changes only when WITH or PORTS does.
$(BUILD)/lib/switches: ALWAYS
	@mkdir -p $(@D)
	@echo "libzarr is built with: $(or $(WITH),no compression library); ports: $(or $(PORTS),none)"
	@echo "$(WITH_SWITCHES) $(PORTS)" | cmp -s - $@ || echo "$(WITH_SWITCHES) $(PORTS)" > $@

$(BUILD)/lib/zarr.o: zarr.h $(BUILD)/lib/switches
	$(COMPILE) $(WITH_SWITCHES) -fPIC -DZARR_IMPLEMENTATION -x c -c $< -o $@

# Each port is an object of its own, so a program that compiles one itself takes no second copy from the archive.
$(BUILD)/lib/port_%.o: ports/zarr_%.h ports/zarr_http.h zarr.h $(BUILD)/lib/switches
	$(COMPILE) $(WITH_SWITCHES) -fPIC -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -iquote . \
	    -DZARR_$$(echo $* | tr a-z A-Z)_IMPLEMENTATION -x c -c $< -o $@

# Only a goal that builds the libraries pays for finding the ports' own.
LIBRARY_OBJECTS := $(BUILD)/lib/zarr.o
ifneq ($(filter all lib install $(BUILD)/lib/%,$(or $(MAKECMDGOALS),all)),)
LIBRARY_OBJECTS += $(CHOSEN_PORTS:%=$(BUILD)/lib/port_%.o)
endif

$(BUILD)/lib/libzarr.a: $(LIBRARY_OBJECTS)
	rm -f $@ && $(if $(CROSS),$(CROSS)ar,$(AR)) rcs $@ $^

$(BUILD)/lib/$(SHARED_FILE): $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(SHARED_FLAGS) $^ -o $@ $(filter-out -static,$(LDFLAGS)) $(PORT_LIBS) $(WITH_LIBS)
	$(call link_names,$(@D))

# Outside /usr the loader may not look, so programs are told where the library is. RPATH= leaves that out.
RPATH ?= $(if $(filter /usr,$(PREFIX)),,-Wl,-rpath,$${libdir})
# A backslash protects a space from pkg-config and from CMake alike.
escaped = $(shell printf '%s\n' "$1" | sed 's/ /\\ /g; s/[\\&|]/\\&/g')
# So that pkg-config can move the prefix.
in_prefix = -e '/^[a-z]*dir=/s|=$(call escaped,$(PREFIX))/|=$${prefix}/|'
# fill TEMPLATE FOLDER
fill = sed -e 's|@VERSION@|$(VERSION)|; s|@SWITCHES@|$(WITH_SWITCHES)|; s|@LIBS@|$(WITH_LIBS)|; s|@RPATH@|$(RPATH)|' \
    -e 's|@PORT_LIBS@|$(PORT_LIBS)|' \
    -e 's|@PREFIX@|$(call escaped,$(PREFIX))|; s|@INCLUDEDIR@|$(call escaped,$(INCLUDEDIR))|' \
    -e 's|@LIBDIR@|$(call escaped,$(LIBDIR))|; s|@SHARED_FILE@|$(SHARED_FILE)|; s|@SONAME@|$(SONAME)|' \
    $(in_prefix) packaging/$1.in > "$(DESTDIR)$(LIBDIR)/$2/$1" && chmod 644 "$(DESTDIR)$(LIBDIR)/$2/$1"

# Not every shell expands the ~ in PREFIX=~/.local, and the installed files cannot use a relative path.
ifneq ($(filter install install-command uninstall,$(MAKECMDGOALS)),)
$(foreach name,BINDIR INCLUDEDIR LIBDIR,$(if $(filter /%,$(firstword $($(name)))),,\
    $(error $(name) is $($(name)); it and PREFIX must be absolute paths)))
endif

install: lib
	install -d "$(DESTDIR)$(INCLUDEDIR)" "$(DESTDIR)$(LIBDIR)/pkgconfig" "$(DESTDIR)$(LIBDIR)/cmake/zarr"
	install -m 644 $(PUBLIC_HEADERS) "$(DESTDIR)$(INCLUDEDIR)"
	install -m 644 $(BUILD)/lib/libzarr.a "$(DESTDIR)$(LIBDIR)"
	install -m 755 $(BUILD)/lib/$(SHARED_FILE) "$(DESTDIR)$(LIBDIR)"
	$(call link_names,$(DESTDIR)$(LIBDIR))
	@$(call fill,zarr.pc,pkgconfig)
	@$(call fill,zarr-config.cmake,cmake/zarr)
	@$(call fill,zarr-config-version.cmake,cmake/zarr)

install-command: $(BUILD)/zarr
	install -d "$(DESTDIR)$(BINDIR)"
	install -m 755 $< "$(DESTDIR)$(BINDIR)"

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/zarr" $(foreach file,$(notdir $(PUBLIC_HEADERS)),"$(DESTDIR)$(INCLUDEDIR)/$(file)") \
	    $(foreach file,libzarr.a $(SHARED) $(SONAME) $(SHARED_FILE) pkgconfig/zarr.pc cmake/zarr/zarr-config.cmake \
	    cmake/zarr/zarr-config-version.cmake,"$(DESTDIR)$(LIBDIR)/$(file)")
	rmdir "$(DESTDIR)$(LIBDIR)/cmake/zarr" 2>/dev/null || true

DIST_FILES := zarr.h README.md LICENSE Makefile CMakeLists.txt Kconfig idf_component.yml library.json zephyr \
    pyproject.toml setup.py MANIFEST.in ruff.toml .ci .clang-format .clang-tidy .github \
    docs examples mk packaging ports src tests tools
dist: zarr.h
	rm -rf $(BUILD)/dist && mkdir -p $(BUILD)/dist/zarr-$(VERSION)
	cp -pR $(DIST_FILES) $(BUILD)/dist/zarr-$(VERSION)
	tar -czf $(BUILD)/zarr-$(VERSION).tar.gz --exclude __pycache__ --exclude '*.egg-info' -C $(BUILD)/dist zarr-$(VERSION)
	rm -rf $(BUILD)/dist
