# Each folder of the source is a target that exports only its own headers. A target sees the public headers, its own
# and those of the folders that it names after USES, so an include against the direction of the layers does not compile.

function(perceptile_warn target)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:C,CXX>:-Wall -Wextra -Wpedantic -Wshadow>
    $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>)
  # GCC 12 finds an impossible overlap inside std::string when a literal is put in front of one (its bug 105329).
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
  endif()
endfunction()

# Exports the current folder's headers as "FOLDER/header.hpp", through a directory that holds only a link to it.
function(perceptile_export_headers target)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(headers ${PROJECT_BINARY_DIR}/headers/${folder})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${headers}/${folder} SYMBOLIC)
  set_target_properties(${target} PROPERTIES PERCEPTILE_HEADERS ${headers})
endfunction()

# perceptile_source_target(TARGET [USES folder...]) is for everything but tests. PERCEPTILE_WERROR makes its warnings errors.
function(perceptile_source_target target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES")
  perceptile_warn(${target})
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${PERCEPTILE_WERROR})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  foreach(folder IN LISTS arg_USES)
    target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:perceptile_${folder},PERCEPTILE_HEADERS>)
  endforeach()
  if("util" IN_LIST arg_USES)
    target_link_libraries(${target} PRIVATE fmt::fmt)
  endif()
endfunction()

# A test may include any header.
function(perceptile_test_target target)
  perceptile_warn(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/kernels)
  target_link_libraries(${target} PRIVATE fmt::fmt)
endfunction()

# perceptile_add_folder([PART_OF library] SOURCES file... [USES folder...] [LINKS target...]) makes the current folder the
# target perceptile_FOLDER. It is a static library, unless its objects are part of another.
function(perceptile_add_folder)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "PART_OF" "SOURCES;USES;LINKS")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(target perceptile_${folder})
  if(arg_PART_OF)
    add_library(${target} OBJECT ${arg_SOURCES})
    target_sources(perceptile_${arg_PART_OF} PRIVATE $<TARGET_OBJECTS:${target}>)
    target_link_libraries(perceptile_${arg_PART_OF} PRIVATE ${arg_LINKS})
  else()
    add_library(${target} STATIC ${arg_SOURCES})
  endif()
  target_link_libraries(${target} PRIVATE ${arg_LINKS})
  perceptile_export_headers(${target})
  perceptile_source_target(${target} USES ${folder} ${arg_USES})
endfunction()
