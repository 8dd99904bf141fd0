set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)

perceptile_add_tests(cpu SOURCES cgroups.cpp engines.cpp parts.cpp sweep.cpp LIBRARIES BLAS::BLAS OpenMP::OpenMP_CXX)
target_include_directories(test-cpu SYSTEM PRIVATE ${PERCEPTILE_CBLAS_FOLDER})
target_compile_definitions(test-cpu PRIVATE PERCEPTILE_SAMPLE_FOLDER="${PROJECT_SOURCE_DIR}/data/sample")
