set(HORNBEAM_GTEST_SOURCE "" CACHE PATH "GoogleTest's folder, to compile it for a cross build")
if(HORNBEAM_GTEST_SOURCE)
  add_library(gtest_main STATIC
    "${HORNBEAM_GTEST_SOURCE}/src/gtest-all.cc" "${HORNBEAM_GTEST_SOURCE}/src/gtest_main.cc")
  target_include_directories(gtest_main SYSTEM
    PUBLIC "${HORNBEAM_GTEST_SOURCE}/include" PRIVATE "${HORNBEAM_GTEST_SOURCE}")
  target_compile_options(gtest_main PRIVATE -O0 -w)
  add_library(GTest::gtest_main ALIAS gtest_main)
else()
  find_package(GTest REQUIRED)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
foreach(family IN LISTS os_families)
  file(GLOB own_sources CONFIGURE_DEPENDS os/${family}_*.cpp)
  list(APPEND test_sources ${own_sources})
endforeach()
add_executable(hornbeam_tests ${test_sources})
target_link_libraries(hornbeam_tests PRIVATE hornbeam_capi hornbeam_core GTest::gtest_main)
# Tests are long and quick to run, so optimising them would only slow the build.
target_compile_options(hornbeam_tests PRIVATE -O0)
add_test(NAME cpp COMMAND hornbeam_tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

# For scripts/cross. The example shows that a program can use the shared library.
add_executable(reference_models EXCLUDE_FROM_ALL ../cross/reference_models.cpp)
target_link_libraries(reference_models PRIVATE hornbeam_capi hornbeam_core)
target_compile_options(reference_models PRIVATE -O0)
if(HORNBEAM_LIBRARY)
  add_executable(rents EXCLUDE_FROM_ALL ../../examples/cpp/rents.cpp)
  target_link_libraries(rents PRIVATE hornbeam)
  set_target_properties(rents PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endif()

# Not built here; listed so that the static checks know their flags. tests/fuzz/run builds them.
add_library(fuzzers OBJECT EXCLUDE_FROM_ALL ../fuzz/readers_fuzzer.cpp ../fuzz/matrix_fuzzer.cpp)
target_link_libraries(fuzzers PRIVATE hornbeam_core)

# The same for the programs that tests/python/test_c_and_cpp.py builds.
add_library(installed_programs OBJECT EXCLUDE_FROM_ALL
  ../installed/cases.cpp ../installed/fit.cpp ../../examples/cpp/rents.cpp)
target_link_libraries(installed_programs PRIVATE hornbeam_capi)
