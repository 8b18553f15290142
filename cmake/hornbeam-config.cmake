include("${CMAKE_CURRENT_LIST_DIR}/hornbeam-targets.cmake")
