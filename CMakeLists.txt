cmake_minimum_required(VERSION 3.25)
project(hornbeam VERSION 0.1.0 LANGUAGES NONE)

set(HORNBEAM_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO to look for nvcc")
option(HORNBEAM_PYTHON "Build the Python extension" OFF)
string(COMPARE EQUAL "${SKBUILD}" "" outside_pip)
option(HORNBEAM_LIBRARY "Build the shared library of the C and C++ APIs" ${outside_pip})
option(HORNBEAM_TESTS "Build the C++ tests" OFF)
option(HORNBEAM_UNITY "Compile each layer as one file, for a faster clean build" ON)
option(HORNBEAM_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
include(cmake/compiler.cmake)

# The files of src/base/os that this system needs start with these names.
set(families_of_Linux posix linux)
set(families_of_Darwin posix macos)
set(families_of_Windows windows)
set(os_families ${families_of_${CMAKE_SYSTEM_NAME}})
if(NOT os_families OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR " Hornbeam runs only on 64-bit Linux, macOS and Windows")
endif()

find_package(Threads REQUIRED)
if(HORNBEAM_PYTHON)
  include(cmake/python.cmake)
endif()
include(cmake/json.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "src/(backend/cuda|base/os|capi)/")
foreach(family IN LISTS os_families)
  file(GLOB os_sources CONFIGURE_DEPENDS src/base/os/${family}*.cpp)
  list(APPEND core_sources ${os_sources})
endforeach()
add_library(hornbeam_core STATIC ${core_sources})
target_include_directories(hornbeam_core PUBLIC src)
target_link_libraries(hornbeam_core PUBLIC Threads::Threads nlohmann_json::nlohmann_json)
target_compile_definitions(hornbeam_core PUBLIC HORNBEAM_VERSION="${PROJECT_VERSION}")
# A fused multiply-add rounds differently, so contraction would make models depend on the device.
# The other two flags change no result and let loops with square roots and comparisons vectorise.
target_compile_options(hornbeam_core PUBLIC
  $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off -fno-math-errno -fno-trapping-math>
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wno-missing-field-initializers -Wno-psabi>
  # GCC 12 sees overlapping copies in plain std::string code (bug 105329).
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict -Wno-subobject-linkage>
  # Clang would report each loop that may be vectorised and is not.
  $<$<COMPILE_LANG_AND_ID:CXX,Clang,AppleClang>:-Wno-pass-failed>
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${HORNBEAM_WERROR}>>:-Werror>)

include(cmake/cuda.cmake)
if(HORNBEAM_UNITY)
  include(cmake/unity.cmake)
  compile_by_layer(hornbeam_core)
endif()

include(cmake/library.cmake)
if(HORNBEAM_PYTHON)
  add_subdirectory(python/binding)
endif()
if(HORNBEAM_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
