find_path(LIBCLANG_INCLUDE_DIR clang-c/Index.h HINTS /usr/lib/llvm-19/include)
find_library(LIBCLANG_LIBRARY NAMES clang-19 HINTS /usr/lib/llvm-19/lib)
if(NOT LIBCLANG_INCLUDE_DIR OR NOT LIBCLANG_LIBRARY)
  message(NOTICE "libclang 19 (libclang-19-dev) was not found, so perceptile-translate is not built")
  return()
endif()

perceptile_add_folder(USES reference sys testbed util LINKS nlohmann_json::nlohmann_json SOURCES
  coverify.cpp driver.cpp problems.cpp score.cpp source.cpp
  compiler/abi.cpp compiler/accesses.cpp compiler/algebra.cpp compiler/compiler.cpp compiler/counting.cpp
  compiler/digits.cpp compiler/flow.cpp compiler/guard.cpp compiler/independence.cpp compiler/inspection.cpp
  compiler/ir.cpp compiler/kernels.cpp compiler/lower_calls.cpp compiler/lower_expressions.cpp
  compiler/lower_statements.cpp compiler/names.cpp compiler/nest.cpp compiler/polynomial.cpp
  compiler/presumptions.cpp compiler/print.cpp compiler/print_expressions.cpp compiler/reshape.cpp
  compiler/schedule.cpp compiler/study.cpp compiler/support.cpp compiler/updates.cpp
  llm/conversation.cpp llm/fortran.cpp llm/prompts.cpp llm/proposals.cpp
  tester/branches.cpp tester/explorer.cpp tester/roles.cpp tester/search.cpp tester/signature.cpp
  tester/sketch.cpp tester/tester.cpp tester/timed_inputs.cpp)
target_include_directories(perceptile_translate SYSTEM PUBLIC ${LIBCLANG_INCLUDE_DIR})
target_link_libraries(perceptile_translate PUBLIC perceptile_testbed ${LIBCLANG_LIBRARY})
