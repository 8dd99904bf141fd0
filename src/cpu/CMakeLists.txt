set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_path(PERCEPTILE_CBLAS_FOLDER cblas.h PATH_SUFFIXES openblas REQUIRED)

add_library(perceptile_cpu OBJECT
  activate.cpp barrier.cpp batch_learner.cpp blas.cpp cgroup.cpp cores.cpp cpu_backend.cpp deform.cpp
  host_machine.cpp layers.cpp matrix.cpp memory.cpp online_learner.cpp output_solve.cpp outside_learner.cpp pass.cpp
  simd.cpp sweep_block.cpp sweep_learner.cpp team.cpp walk.cpp)
perceptile_source_target(perceptile_cpu)
target_include_directories(perceptile_cpu PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(perceptile_cpu SYSTEM PRIVATE ${PERCEPTILE_CBLAS_FOLDER})
target_link_libraries(perceptile_cpu PRIVATE BLAS::BLAS OpenMP::OpenMP_CXX)
# Loops with selections and square roots vectorise only if errno and traps are of no concern. NaN keeps its meaning.
target_compile_options(perceptile_cpu PRIVATE -ffp-contract=fast -fno-math-errno -fno-trapping-math)

target_sources(perceptile_core PRIVATE $<TARGET_OBJECTS:perceptile_cpu>)
target_link_libraries(perceptile_core PRIVATE BLAS::BLAS OpenMP::OpenMP_CXX)

add_subdirectory(../abi abi)
