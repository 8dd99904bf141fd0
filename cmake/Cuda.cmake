# Sets PERCEPTILE_HAS_CUDA, and enables the language if a recent enough toolkit is there.
set(PERCEPTILE_HAS_CUDA OFF)
if(NOT PERCEPTILE_CUDA)
  return()
endif()

find_package(CUDAToolkit QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(NOTICE "No CUDA toolkit was found, so Perceptile is built for the CPU alone.")
  return()
endif()
if(CUDAToolkit_VERSION VERSION_LESS 12.4)
  message(NOTICE "CUDA ${CUDAToolkit_VERSION} is older than 12.4, so Perceptile is built for the CPU alone.")
  return()
endif()

# Hopper's wgmma needs 90a, as machine code only. The PTX for 80 serves every later card.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80 90a-real CACHE STRING "GPU architectures")
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
# CMake 3.25.1 knows no CUDA 20 dialect, so the flag is ours to pass.
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--expt-relaxed-constexpr>")
set(PERCEPTILE_HAS_CUDA ON)
