set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)

perceptile_add_tests(embed SOURCES c_api_test.cpp threads_test.cpp LIBRARIES perceptile::c BLAS::BLAS Threads::Threads)
target_include_directories(test-embed SYSTEM PRIVATE ${PERCEPTILE_CBLAS_FOLDER})
