add_library(perceptile_c SHARED c_api.cpp handle.cpp)
add_library(perceptile::c ALIAS perceptile_c)
perceptile_export_headers(perceptile_c)
perceptile_source_target(perceptile_c USES c model reference train util)
target_include_directories(perceptile_c PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(perceptile_c PRIVATE perceptile::core)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(perceptile_c PRIVATE LINKER:--version-script=${exports})
set_target_properties(perceptile_c PROPERTIES
  OUTPUT_NAME perceptile VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
