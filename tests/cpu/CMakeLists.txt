set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

perceptile_add_tests(cpu SOURCES cgroups.cpp engines.cpp parts.cpp sweep.cpp LIBRARIES BLAS::BLAS OpenMP::OpenMP_CXX)
target_include_directories(test-cpu SYSTEM PRIVATE ${PERCEPTILE_CBLAS_FOLDER})
target_compile_definitions(test-cpu PRIVATE PERCEPTILE_SAMPLE_FOLDER="${PROJECT_SOURCE_DIR}/data/sample")
# Only the oracle needs to be quick, and it is much quicker to compile this way.
target_compile_options(test-cpu PRIVATE -O1)
