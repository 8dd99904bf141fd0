set(Boost_USE_STATIC_LIBS ON)
find_package(Boost CONFIG REQUIRED COMPONENTS context)

# The runtime goes into kernels' shared objects, so it takes none of this build's sanitizers. As one unit,
# its small functions are inlined into the path of every access.
add_library(perceptile_shim_objects OBJECT
  runtime/api.cpp runtime/checker.cpp runtime/faults.cpp runtime/hooks.cpp runtime/order.cpp
  runtime/rounding.cpp runtime/scheduler.cpp runtime/shared_memory.cpp runtime/warp.cpp)
perceptile_source_target(perceptile_shim_objects USES testbed)
target_link_libraries(perceptile_shim_objects PRIVATE Boost::headers)
target_compile_options(perceptile_shim_objects PRIVATE -O2 -g0 -fno-sanitize=all -fno-lto -frounding-math)
set_target_properties(perceptile_shim_objects PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

set(runtime ${CMAKE_CURRENT_BINARY_DIR}/perceptile_shim_runtime.o)
add_custom_command(OUTPUT ${runtime}
  COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib $<TARGET_OBJECTS:perceptile_shim_objects>
          $<TARGET_FILE:Boost::context> -o ${runtime}
  DEPENDS perceptile_shim_objects $<TARGET_OBJECTS:perceptile_shim_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(perceptile_shim_runtime DEPENDS ${runtime})
set_target_properties(perceptile_shim_runtime PROPERTIES FILE ${runtime})
set(PERCEPTILE_SHIM_RUNTIME ${runtime} PARENT_SCOPE)

# CUDA's headers that need only one line: they forward to a header of the shim, or say that it lacks them.
set(generated_folder ${CMAKE_CURRENT_BINARY_DIR}/include)
set(generated_headers "")
function(generate_headers line)
  foreach(header ${ARGN})
    file(CONFIGURE OUTPUT ${generated_folder}/${header} CONTENT "${line}\n")
  endforeach()
  set(generated_headers ${generated_headers} ${ARGN} PARENT_SCOPE)
endfunction()
generate_headers([[#include "perceptile_shim/groups.h"]]
  cooperative_groups/reduce.h cooperative_groups/scan.h cooperative_groups.h)
generate_headers([[#include "perceptile_shim/pipeline.h"]]
  cuda_pipeline.h cuda_pipeline_primitives.h)
generate_headers([[#include "perceptile_shim/prelude.h"]]
  cuda.h cuda_runtime.h cuda_runtime_api.h device_functions.h device_launch_parameters.h driver_types.h
  vector_functions.h vector_types.h)
generate_headers([[#pragma perceptile_shim_lacks]]
  cooperative_groups/memcpy_async.h cub/block/block_load.cuh cub/block/block_reduce.cuh cub/block/block_scan.cuh
  cub/block/block_store.cuh cub/cub.cuh cub/warp/warp_reduce.cuh cuda/atomic
  cuda/barrier cuda/pipeline cuda/ptx cuda/std/cstdint cuda/std/limits cuda/std/type_traits cudaTypedefs.h
  cuda_fp8.h cudnn.h curand.h curand_kernel.h cute/tensor.hpp cutlass/cutlass.h cutlass/gemm/device/gemm.h
  thrust/device_ptr.h thrust/device_vector.h thrust/execution_policy.h thrust/reduce.h thrust/transform.h)
# Files count on these for the 16-bit types, and name the namespace.
generate_headers([[#pragma perceptile_shim_lacks
#include "cuda_bf16.h"
namespace nvcuda::wmma {}]]
  cublas.h cublasLt.h cublas_v2.h mma.h)
set_target_properties(perceptile_shim_runtime PROPERTIES
  GENERATED_FOLDER ${generated_folder} GENERATED_HEADERS "${generated_headers}")

add_library(perceptile_shim_build STATIC coverage.cpp declarations.cpp flags.cpp rewrite.cpp tokens.cpp)
perceptile_source_target(perceptile_shim_build USES testbed util)
target_include_directories(perceptile_shim_build PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/testbed>)
