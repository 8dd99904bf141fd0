# Most of a file's time in nvcc goes on the headers that all files share. CMAKE_UNITY_BUILD reads them once for a
# target, but only from CMake 3.31 on does it join CUDA files, and never those with flags of their own.

# Makes one unit for each set of flags.
function(perceptile_join_cuda_files target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_property(sources TARGET ${target} PROPERTY SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cu$")
  set(keys "")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    get_property(options SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS)
    string(MD5 key "${options}")
    list(APPEND keys ${key})
    set(options_${key} ${options})
    string(APPEND includes_${key} "#include \"${source}\"\n")
    set_property(SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY HEADER_FILE_ONLY ON)
  endforeach()
  list(REMOVE_DUPLICATES keys)
  foreach(key IN LISTS keys)
    list(FIND keys ${key} number)
    set(unit ${PROJECT_BINARY_DIR}/Unity/${target}_${number}.cu)
    file(CONFIGURE OUTPUT ${unit} CONTENT "@includes_${key}@" @ONLY)
    target_sources(${target} PRIVATE ${unit})
    set_property(SOURCE ${unit} TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS ${options_${key}})
  endforeach()
endfunction()

function(perceptile_join_cuda_files_below folder)
  get_property(targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    perceptile_join_cuda_files(${target})
  endforeach()
  get_property(children DIRECTORY ${folder} PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    perceptile_join_cuda_files_below(${child})
  endforeach()
endfunction()

perceptile_join_cuda_files_below(${PROJECT_SOURCE_DIR})

# These share private names with other benchmarks.
if(TARGET perceptile-bench)
  set_source_files_properties(bench/blas.cpp bench/cpu_online.cpp bench/elementwise.cpp bench/fidelity.cpp
    bench/online.cpp bench/race.cpp TARGET_DIRECTORY perceptile-bench PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
