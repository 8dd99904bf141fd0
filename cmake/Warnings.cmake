# Gives a target the project's private headers and its warnings.
function(perceptile_internal_target target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/kernels)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:C,CXX>:-Wall -Wextra -Wpedantic -Wshadow>
    $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>)
endfunction()

# The same for everything but tests: PERCEPTILE_WERROR makes its warnings errors.
function(perceptile_source_target target)
  perceptile_internal_target(${target})
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${PERCEPTILE_WERROR})
endfunction()
