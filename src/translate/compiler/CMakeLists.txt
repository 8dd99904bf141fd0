target_sources(perceptile_translate PRIVATE
  abi.cpp accesses.cpp algebra.cpp compiler.cpp counting.cpp digits.cpp flow.cpp guard.cpp independence.cpp
  inspection.cpp ir.cpp kernels.cpp lower_calls.cpp lower_expressions.cpp lower_statements.cpp names.cpp nest.cpp
  polynomial.cpp presumptions.cpp print.cpp print_expressions.cpp reshape.cpp schedule.cpp study.cpp support.cpp
  updates.cpp)
