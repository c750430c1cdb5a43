# Sets zarr_switches to the macros that Zephyr's or ESP-IDF's configuration asks for. Neither has a POSIX that zarr.h uses.
set(zarr_switches ZARR_NO_OS)
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/../Kconfig zarr_options REGEX "^config ")
foreach(option ${zarr_options})
  string(REPLACE "config " "" switch ${option})
  if(CONFIG_${switch})
    list(APPEND zarr_switches ${switch})
  endif()
endforeach()
