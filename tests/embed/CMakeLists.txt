set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)
find_package(Threads REQUIRED)

perceptile_add_tests(embed SOURCES c_api_test.cpp threads_test.cpp LIBRARIES perceptile::c BLAS::BLAS Threads::Threads)
target_include_directories(test-embed SYSTEM PRIVATE ${PERCEPTILE_CBLAS_FOLDER})
# The tests' own code does little work, and optimising it would double the time to build it.
target_compile_options(test-embed PRIVATE -O0)
