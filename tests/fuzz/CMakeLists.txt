# A project of its own, since libFuzzer needs Clang and instruments every source it is linked with.
cmake_minimum_required(VERSION 3.24)
project(hornbeam_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(root "${PROJECT_SOURCE_DIR}/../..")
find_package(Python COMPONENTS Interpreter)
include("${root}/cmake/json.cmake")

file(GLOB sources "${root}/src/params/*.cpp" "${root}/src/model/*.cpp")
add_executable(readers_fuzzer readers_fuzzer.cpp ${sources}
  "${root}/src/base/caller.cpp" "${root}/src/base/files.cpp" "${root}/src/base/number_text.cpp")
target_include_directories(readers_fuzzer PRIVATE "${root}/src")
target_link_libraries(readers_fuzzer PRIVATE nlohmann_json::nlohmann_json)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(readers_fuzzer PRIVATE ${sanitizers} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS)
target_link_options(readers_fuzzer PRIVATE ${sanitizers})
