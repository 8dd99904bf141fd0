# Somebody else's project. It fetches Perceptile if given a URL, and otherwise finds it installed.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES C ${ALSO_LANGUAGE})

if(URL)
  include(FetchContent)
  set(PERCEPTILE_IO ON)
  FetchContent_Declare(perceptile GIT_REPOSITORY ${URL} GIT_TAG main)
  FetchContent_MakeAvailable(perceptile)
else()
  find_package(perceptile 0.1 REQUIRED ${COMPONENTS})
endif()

add_executable(in_c main.c)
set_target_properties(in_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF COMPILE_WARNING_AS_ERROR ON)
target_compile_options(in_c PRIVATE -Wall -Wextra -Wpedantic)
target_link_libraries(in_c PRIVATE perceptile::c)

if(ALSO_LANGUAGE AND TARGET perceptile::io)
  add_executable(in_cpp main.cpp)
  target_link_libraries(in_cpp PRIVATE perceptile::core perceptile::io)
endif()

if(ALSO_LANGUAGE AND TARGET perceptile::run)
  add_executable(resumes resumes.cpp)
  target_link_libraries(resumes PRIVATE perceptile::run)
endif()
