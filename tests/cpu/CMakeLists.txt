set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)

perceptile_add_tests(cpu SOURCES cgroups.cpp engines.cpp loss.cpp parts.cpp sweep.cpp LIBRARIES perceptile::io BLAS::BLAS OpenMP::OpenMP_CXX)
target_include_directories(test-cpu SYSTEM PRIVATE ${PERCEPTILE_CBLAS_FOLDER})
