# Python's interpreter, which finds the build's packages, and the headers for the extension.
set(HORNBEAM_TARGET_PYTHON "" CACHE PATH "In a cross build, the folder of the other system's Python")
if(NOT HORNBEAM_TARGET_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
    OPTIONAL_COMPONENTS Development.SABIModule)
  return()
endif()

# That Python cannot be asked, so the extension keeps to the stable ABI.
find_package(Python 3.12 REQUIRED COMPONENTS Interpreter)
file(GLOB header "${HORNBEAM_TARGET_PYTHON}/include/Python.h"
  "${HORNBEAM_TARGET_PYTHON}/include/python3.*/Python.h")
cmake_path(GET header PARENT_PATH Python_INCLUDE_DIRS)
add_library(Python::Module INTERFACE IMPORTED)
add_library(Python::SABIModule INTERFACE IMPORTED)
if(WIN32)
  set(Python_SOSABI "")  # for a plain ".pyd"
  target_link_libraries(Python::SABIModule INTERFACE "${HORNBEAM_TARGET_PYTHON}/libs/python3.lib")
endif()
