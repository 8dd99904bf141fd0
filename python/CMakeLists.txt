# Builds the package in this folder of the build tree, which can then stand in PYTHONPATH.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/perceptile)
nanobind_add_module(perceptile_extension NB_SUPPRESS_WARNINGS NOMINSIZE binding/module.cpp binding/net.cpp)
perceptile_source_target(perceptile_extension USES io)
target_link_libraries(perceptile_extension PRIVATE perceptile::io)
# PyTorch and CuPy bring their own CUDA runtimes, which ours must not meet.
target_link_options(perceptile_extension PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(perceptile_extension PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

add_custom_target(perceptile_python ALL
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/perceptile ${package})
add_dependencies(perceptile_python perceptile_extension)

if(SKBUILD)
  add_custom_target(perceptile_wheel_contents)
  add_dependencies(perceptile_wheel_contents perceptile_extension)
  install(TARGETS perceptile_extension LIBRARY DESTINATION perceptile COMPONENT wheel EXCLUDE_FROM_ALL)
  foreach(program perceptile perceptile-testbed perceptile-translate)
    if(TARGET ${program})
      add_dependencies(perceptile_wheel_contents ${program})
      install(TARGETS ${program} RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel EXCLUDE_FROM_ALL)
    endif()
  endforeach()
endif()
