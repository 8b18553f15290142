# nlohmann/json: the copy that `pip install` brings, if the build has a Python; else the system's.
if(Python_EXECUTABLE)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import nlohmann_json; print(nlohmann_json.__path__[0])"
    OUTPUT_VARIABLE json_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(json_package)
  add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)
  target_include_directories(nlohmann_json::nlohmann_json INTERFACE "${json_package}/include")
elseif(CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "nlohmann/json was not found: run ${Python_EXECUTABLE} -m pip install nlohmann-json")
else()
  find_package(nlohmann_json 3.11 QUIET)
  if(NOT nlohmann_json_FOUND)
    message(FATAL_ERROR "nlohmann/json 3.11 was not found: on Debian, install nlohmann-json3-dev")
  endif()
endif()
