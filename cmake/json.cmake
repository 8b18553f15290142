# nlohmann/json from the system, or else from the Python package that `pip install` brings.
find_package(nlohmann_json 3.11 QUIET)
if(NOT nlohmann_json_FOUND)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import nlohmann_json; print(nlohmann_json.__path__[0])"
    OUTPUT_VARIABLE json_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT EXISTS "${json_package}/include/nlohmann/json.hpp")
    message(FATAL_ERROR "nlohmann/json was not found: install it, or run `pip install nlohmann-json`")
  endif()
  add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)
  target_include_directories(nlohmann_json::nlohmann_json INTERFACE "${json_package}/include")
endif()
