set(Boost_USE_STATIC_LIBS ON)
find_package(Boost CONFIG REQUIRED COMPONENTS context)

# The runtime goes into kernels' shared objects, so it takes none of this build's sanitizers. As one unit,
# its small functions are inlined into the path of every access.
add_library(perceptile_shim_objects OBJECT
  runtime/api.cpp runtime/checker.cpp runtime/faults.cpp runtime/hooks.cpp runtime/order.cpp
  runtime/rounding.cpp runtime/scheduler.cpp runtime/shared_memory.cpp runtime/warp.cpp)
perceptile_source_target(perceptile_shim_objects USES testbed)
target_link_libraries(perceptile_shim_objects PRIVATE Boost::headers)
target_compile_options(perceptile_shim_objects PRIVATE -O2 -g0 -fno-sanitize=all -fno-lto -frounding-math)
set_target_properties(perceptile_shim_objects PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

set(runtime ${CMAKE_CURRENT_BINARY_DIR}/perceptile_shim_runtime.o)
add_custom_command(OUTPUT ${runtime}
  COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib $<TARGET_OBJECTS:perceptile_shim_objects>
          $<TARGET_FILE:Boost::context> -o ${runtime}
  DEPENDS perceptile_shim_objects $<TARGET_OBJECTS:perceptile_shim_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(perceptile_shim_runtime DEPENDS ${runtime})
set_target_properties(perceptile_shim_runtime PROPERTIES FILE ${runtime})
set(PERCEPTILE_SHIM_RUNTIME ${runtime} PARENT_SCOPE)

add_library(perceptile_shim_build STATIC flags.cpp rewrite.cpp tokens.cpp)
perceptile_source_target(perceptile_shim_build USES testbed util)
target_include_directories(perceptile_shim_build PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/testbed>)
