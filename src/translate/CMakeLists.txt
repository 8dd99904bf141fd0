find_path(LIBCLANG_INCLUDE_DIR clang-c/Index.h HINTS /usr/lib/llvm-19/include)
find_library(LIBCLANG_LIBRARY NAMES clang-19 HINTS /usr/lib/llvm-19/lib)
if(NOT LIBCLANG_INCLUDE_DIR OR NOT LIBCLANG_LIBRARY)
  message(NOTICE "libclang 19 (libclang-19-dev) was not found, so perceptile-translate is not built")
  return()
endif()

add_library(perceptile_translate STATIC
  source.cpp)
perceptile_source_target(perceptile_translate)
target_include_directories(perceptile_translate SYSTEM PUBLIC ${LIBCLANG_INCLUDE_DIR})
target_link_libraries(perceptile_translate PUBLIC perceptile::core ${LIBCLANG_LIBRARY})
# Its time goes on libclang and on other processes.
target_compile_options(perceptile_translate PRIVATE -O0)
add_subdirectory(compiler)
add_subdirectory(tester)
add_subdirectory(model)
