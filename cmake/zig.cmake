# A toolchain file for Windows and macOS: the Clang, libc++ and system headers of the PyPI package
# `ziglang`. Python_EXECUTABLE must have that package. CMAKE_SYSTEM_NAME, Windows or Darwin, makes it
# a cross build.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES HORNBEAM_ZIG HORNBEAM_ZIG_TARGET)
if(NOT HORNBEAM_ZIG)
  if(NOT Python_EXECUTABLE)
    find_program(Python_EXECUTABLE NAMES python python3 REQUIRED)
  endif()
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import ziglang; print(ziglang.__path__[0])"
    OUTPUT_VARIABLE zig_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_program(HORNBEAM_ZIG zig PATHS "${zig_package}" NO_DEFAULT_PATH)
  if(NOT HORNBEAM_ZIG)
    message(FATAL_ERROR " The compiler is missing: run ${Python_EXECUTABLE} -m pip install ziglang")
  endif()
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Windows OR (NOT CMAKE_SYSTEM_NAME AND CMAKE_HOST_WIN32))
  set(HORNBEAM_ZIG_TARGET x86_64-windows-gnu CACHE STRING "What zig compiles for")
else()
  set(HORNBEAM_ZIG_TARGET aarch64-macos.13.0 CACHE STRING "What zig compiles for")
  # With modules, <math.h> includes only part of <float.h>, and FLT_MAX then stays undefined.
  set(system_flags " -Xclang -fno-cxx-modules")
endif()

set(CMAKE_CXX_COMPILER "${HORNBEAM_ZIG}" c++ -target ${HORNBEAM_ZIG_TARGET})
# Unlike Clang, zig adds checks and debugging information unless told not to.
set(CMAKE_CXX_FLAGS_INIT "-fno-sanitize=undefined -g0${system_flags}")
set(CMAKE_CXX_ARCHIVE_CREATE "\"${HORNBEAM_ZIG}\" ar qcs <TARGET> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_APPEND "${CMAKE_CXX_ARCHIVE_CREATE}")
set(CMAKE_CXX_ARCHIVE_FINISH "")
set(CMAKE_INSTALL_NAME_TOOL install_name_tool)  # CMake wants one, and no target needs it
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
