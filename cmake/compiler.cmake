# Refuses, in one line, a compiler that would otherwise fail in the middle of the build.
set(wanted "Hornbeam needs GCC 12 or later, or Clang 16 or later")
if(NOT CMAKE_CXX_COMPILER_LOADED)
  include(CheckLanguage)
  check_language(CXX)
  if(NOT CMAKE_CXX_COMPILER)
    unset(CMAKE_CXX_COMPILER CACHE)  # so that the next run looks again
    message(FATAL_ERROR " ${wanted}, but no working C++ compiler was found (on Debian: apt install g++)")
  endif()
  enable_language(CXX)
endif()

set(found "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
set(oldest_GNU 12)
set(oldest_Clang 16)
set(oldest_AppleClang 16)
set(oldest ${oldest_${CMAKE_CXX_COMPILER_ID}})
# GCC misaligns AVX registers on the stack there (bug 54412), and MSVC has no vector extensions.
if(WIN32 AND NOT (MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL Clang))
  message(FATAL_ERROR " On Windows, Hornbeam needs Clang for MinGW (see docs/platforms.md), but ${found}")
elseif(NOT oldest OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS oldest)
  message(FATAL_ERROR " ${wanted}, but ${found}: name another in the variable CXX")
endif()

include(CheckCXXSourceCompiles)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)  # a failure to link has some other cause
check_cxx_source_compiles([[
  #include <charconv>
  int main(int, char** words) { double x; return std::from_chars(*words, *words, x).ptr == *words; }
]] HORNBEAM_READS_FLOATS)
unset(CMAKE_TRY_COMPILE_TARGET_TYPE)
if(NOT HORNBEAM_READS_FLOATS)
  unset(HORNBEAM_READS_FLOATS CACHE)
  message(FATAL_ERROR
    " Hornbeam needs libstdc++ 12 or libc++ 20 (see docs/platforms.md), but ${CMAKE_CXX_COMPILER} has an older one")
endif()
