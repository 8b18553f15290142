# Adds the CUDA back end to hornbeam_core, or the file that reports its absence.
set(with_cuda ${HORNBEAM_CUDA})
if(HORNBEAM_CUDA STREQUAL AUTO)
  include(CheckLanguage)
  check_language(CUDA)
  set(with_cuda ${CMAKE_CUDA_COMPILER})
endif()

if(with_cuda)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Machine code for Ampere, Ada and Hopper; the driver compiles the rest, from Turing on.
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90-real)
  endif()
  enable_language(CUDA)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12's does not know that nvcc has C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  find_package(CUDAToolkit 12 REQUIRED)
  file(GLOB cuda_sources CONFIGURE_DEPENDS src/backend/cuda/*.cu)
  target_sources(hornbeam_core PRIVATE ${cuda_sources})
  set_target_properties(hornbeam_core PROPERTIES
    CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden)
  # With a static runtime the library loads on machines that have no driver.
  target_link_libraries(hornbeam_core PUBLIC CUDA::cudart_static)
  target_compile_options(hornbeam_core PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false --expt-relaxed-constexpr>
    $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-ffp-contract=off --Werror=cross-execution-space-call>)
else()
  target_sources(hornbeam_core PRIVATE src/backend/cuda/absent.cpp)
endif()
