find_package(GTest REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(hornbeam_tests ${test_sources})
target_link_libraries(hornbeam_tests PRIVATE hornbeam_capi hornbeam_core GTest::gtest_main)
# Tests are long and quick to run, so optimising them would only slow the build.
target_compile_options(hornbeam_tests PRIVATE -O0)
add_test(NAME cpp COMMAND hornbeam_tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

# Not built here; listed so that the static checks know their flags. tests/fuzz/run builds them.
add_library(fuzzers OBJECT EXCLUDE_FROM_ALL ../fuzz/readers_fuzzer.cpp ../fuzz/matrix_fuzzer.cpp)
target_link_libraries(fuzzers PRIVATE hornbeam_core)

# The same for the programs that tests/python/test_c_and_cpp.py builds.
add_library(installed_programs OBJECT EXCLUDE_FROM_ALL
  ../installed/cases.cpp ../installed/fit.cpp ../../examples/cpp/rents.cpp)
target_link_libraries(installed_programs PRIVATE hornbeam_capi)
