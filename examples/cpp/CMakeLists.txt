cmake_minimum_required(VERSION 3.25)
project(rents LANGUAGES CXX)

find_package(hornbeam REQUIRED)
add_executable(rents rents.cpp)
target_link_libraries(rents PRIVATE hornbeam::hornbeam)
