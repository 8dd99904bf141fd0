add_library(perceptile_operations STATIC
  activation.cpp case.cpp deform.cpp judge.cpp linear.cpp loss.cpp operation.cpp tensor.cpp values.cpp)
perceptile_source_target(perceptile_operations USES engine kernels model testbed util)
target_link_libraries(perceptile_operations PUBLIC perceptile::core PRIVATE OpenMP::OpenMP_CXX)
