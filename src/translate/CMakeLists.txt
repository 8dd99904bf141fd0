find_path(LIBCLANG_INCLUDE_DIR clang-c/Index.h HINTS /usr/lib/llvm-19/include)
find_library(LIBCLANG_LIBRARY NAMES clang-19 HINTS /usr/lib/llvm-19/lib)
if(NOT LIBCLANG_INCLUDE_DIR OR NOT LIBCLANG_LIBRARY)
  message(NOTICE "libclang 19 (libclang-19-dev) was not found, so perceptile-translate is not built")
  return()
endif()

perceptile_add_folder(USES reference sys testbed util LINKS nlohmann_json::nlohmann_json SOURCES
  compound.cpp driver.cpp problems.cpp score.cpp source.cpp
  coverify/coverify.cpp coverify/examples.cpp coverify/record.cpp coverify/training.cpp
  compiler/abi.cpp compiler/accesses.cpp compiler/algebra.cpp compiler/compiler.cpp compiler/counted_loops.cpp
  compiler/dependence.cpp compiler/dependence_test.cpp compiler/flow.cpp compiler/guard.cpp compiler/inspector.cpp
  compiler/ir.cpp compiler/kernels.cpp compiler/lower_calls.cpp compiler/lower_complex.cpp compiler/lower_compounds.cpp compiler/lower_expressions.cpp
  compiler/lower_functions.cpp compiler/lower_types.cpp
  compiler/lower_statements.cpp compiler/nest.cpp compiler/overwrites.cpp compiler/claims.cpp compiler/claim_kernels.cpp compiler/polynomial.cpp compiler/print.cpp
  compiler/print_expressions.cpp compiler/schedule.cpp compiler/support.cpp compiler/transforms.cpp
  compiler/updates.cpp compiler/inner_loops.cpp compiler/scans.cpp compiler/scan_kernels.cpp
  compiler/team_kernels.cpp compiler/tile_kernels.cpp compiler/basic_snippets.cpp compiler/scan_snippets.cpp
  compiler/team_snippets.cpp compiler/tile_snippets.cpp compiler/affine.cpp compiler/staging.cpp
  compiler/aggregates.cpp compiler/lower_algorithms.cpp compiler/searches.cpp compiler/thread_body.cpp compiler/fission.cpp
  llm/conversation.cpp llm/proposals.cpp
  tester/copies.cpp tester/coverage.cpp tester/explorer.cpp tester/fortran.cpp tester/input_generator.cpp
  tester/roles.cpp tester/search.cpp tester/signature.cpp tester/tester.cpp)
target_include_directories(perceptile_translate SYSTEM PUBLIC ${LIBCLANG_INCLUDE_DIR})
target_link_libraries(perceptile_translate PUBLIC perceptile_testbed ${LIBCLANG_LIBRARY})
