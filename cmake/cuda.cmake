# Adds the CUDA back end to hornbeam_core, or the file that reports its absence.
set(with_cuda ${HORNBEAM_CUDA})
if(with_cuda)
  include(CheckLanguage)
  check_language(CUDA)
  set(nvcc_version 0)
  if(CMAKE_CUDA_COMPILER)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE banner)
    string(REGEX MATCH "release ([0-9.]+)" found "${banner}")
    set(nvcc_version ${CMAKE_MATCH_1})
  endif()
  if(NOT nvcc_version VERSION_GREATER_EQUAL 12)
    if(NOT HORNBEAM_CUDA STREQUAL AUTO)
      message(FATAL_ERROR "HORNBEAM_CUDA is on, but there is no working nvcc of CUDA 12 or later")
    elseif(CMAKE_CUDA_COMPILER)
      message(WARNING "Building without GPU support: nvcc is ${nvcc_version}, and 12 is needed")
    endif()
    set(with_cuda OFF)
  endif()
endif()

if(with_cuda)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Machine code from Turing on, since a driver older than the toolkit cannot compile its PTX.
    # Hopper's PTX serves the GPUs that come later.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
    if(nvcc_version VERSION_GREATER_EQUAL 12.8)
      list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
    endif()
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
