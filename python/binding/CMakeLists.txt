execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
if(NOT SKBUILD)
  set(keep_symbols NOSTRIP)  # for profilers
endif()
# From Python 3.12 on, one extension serves every later release.
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS ${keep_symbols} ${binding_sources})
target_link_libraries(_native PRIVATE hornbeam_core)
if(APPLE AND HORNBEAM_ZIG)
  # In place of nanobind's options, whose file of Python's symbols zig's linker cannot read.
  set_target_properties(_native PROPERTIES LINK_OPTIONS "SHELL:-undefined dynamic_lookup")
  # It cannot make a bundle either, and Python loads a shared library just as well.
  set(CMAKE_SHARED_MODULE_CREATE_CXX_FLAGS -shared)
endif()

if(NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  # Makes the checkout importable with PYTHONPATH=python.
  set_target_properties(_native PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/python/hornbeam")
endif()
install(TARGETS _native LIBRARY DESTINATION hornbeam COMPONENT python)
