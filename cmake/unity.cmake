# Compiles each layer as one file. Most of a source's compile time goes into headers that the whole
# layer shares, so this makes a clean build about three times faster.
function(compile_by_layer target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    string(REPLACE "${PROJECT_SOURCE_DIR}" "" path "${source}")
    if(path MATCHES "^/src/([a-z]+)/(cpu/[a-z]+/|cpu|cuda|metrics|objectives)?[^.]*\\.[a-z]+$")
      string(REPLACE "/" "" group "${CMAKE_MATCH_1}${CMAKE_MATCH_2}")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
  # The array kernels are slow by themselves, and are better compiled beside the others. The macros
  # of <windows.h> must not reach other files.
  list(FILTER sources INCLUDE REGEX "/(array_kernels|os/windows)\\.")
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()
