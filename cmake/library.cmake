# The C API, the shared library that exports it, and the package that find_package(hornbeam) finds.
file(GLOB capi_sources CONFIGURE_DEPENDS src/capi/*.cpp)
add_library(hornbeam_capi OBJECT EXCLUDE_FROM_ALL ${capi_sources})
target_include_directories(hornbeam_capi PUBLIC include)
target_link_libraries(hornbeam_capi PRIVATE hornbeam_core)
if(WIN32)
  target_compile_definitions(hornbeam_capi PRIVATE "HORNBEAM_API=__declspec(dllexport)")
endif()
if(HORNBEAM_UNITY)
  compile_by_layer(hornbeam_capi)
endif()
if(NOT HORNBEAM_LIBRARY)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(hornbeam SHARED)
add_library(hornbeam::hornbeam ALIAS hornbeam)
target_link_libraries(hornbeam PRIVATE hornbeam_capi hornbeam_core)
target_include_directories(hornbeam INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hornbeam INTERFACE cxx_std_20)
# Hidden visibility alone would still export the standard library's templates. The library is never
# unloaded, because its pool of threads lives as long as the process.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(exports "${CMAKE_CURRENT_LIST_DIR}/exports.map")
  target_link_options(hornbeam PRIVATE
    "LINKER:--version-script=${exports}" LINKER:--no-undefined LINKER:-z,nodelete)
endif()
# Releases only add to the C API, so the soname does not follow them.
set_target_properties(hornbeam PROPERTIES SOVERSION 1 LINK_DEPENDS "${exports}")

write_basic_package_version_file(hornbeam-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/hornbeam.pc.in hornbeam.pc @ONLY)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/hornbeam)
install(TARGETS hornbeam EXPORT hornbeam-targets)
install(DIRECTORY include/hornbeam TYPE INCLUDE)
install(EXPORT hornbeam-targets NAMESPACE hornbeam:: DESTINATION ${package_directory})
install(FILES cmake/hornbeam-config.cmake "${PROJECT_BINARY_DIR}/hornbeam-config-version.cmake"
  DESTINATION ${package_directory})
install(FILES "${PROJECT_BINARY_DIR}/hornbeam.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
