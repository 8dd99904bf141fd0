perceptile_add_tests(abi SOURCES outside_test.cpp)
# Nothing here needs to be quick, and it is much quicker to compile this way.
target_compile_options(test-abi PRIVATE -O0)

foreach(kind IN ITEMS host gpu future empty)
  add_library(test-kernel-${kind} MODULE exported.c)
  target_include_directories(test-kernel-${kind} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  string(TOUPPER ${kind} macro)
  target_compile_definitions(test-kernel-${kind} PRIVATE KIND_${macro})
  target_compile_definitions(test-abi PRIVATE ${macro}_KERNEL="$<TARGET_FILE:test-kernel-${kind}>")
  add_dependencies(test-abi test-kernel-${kind})
endforeach()
