# A project of its own, since libFuzzer needs Clang and instruments every source it is linked with.
cmake_minimum_required(VERSION 3.24)
project(hornbeam_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(root "${PROJECT_SOURCE_DIR}/../..")
find_package(Python COMPONENTS Interpreter)
include("${root}/cmake/json.cmake")

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS)
add_link_options(${sanitizers})

foreach(layer base params model data)
  file(GLOB sources "${root}/src/${layer}/*.cpp")
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${layer})
  list(APPEND reader_sources ${sources})
endforeach()
file(GLOB os_sources "${root}/src/base/os/posix*.cpp" "${root}/src/base/os/linux*.cpp")
add_library(readers STATIC ${reader_sources} ${os_sources} "${root}/src/matrix/matrix_index.cpp")
set_target_properties(readers PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(readers PUBLIC "${root}/src")
target_link_libraries(readers PUBLIC nlohmann_json::nlohmann_json)

foreach(fuzzer readers_fuzzer matrix_fuzzer)
  add_executable(${fuzzer} ${fuzzer}.cpp)
  target_link_libraries(${fuzzer} PRIVATE readers)
endforeach()
