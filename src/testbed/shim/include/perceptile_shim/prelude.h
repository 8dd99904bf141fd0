// Comes before every file, as cuda_runtime.h does under nvcc.
#pragma once

#include <stddef.h>

// Under these names the checked build sees what they touch.
extern "C" {
void* memcpy(void*, const void*, size_t) noexcept __asm__("perceptile_shim_move");
void* memmove(void*, const void*, size_t) noexcept __asm__("perceptile_shim_move");
void* memset(void*, int, size_t) noexcept __asm__("perceptile_shim_fill");
[[noreturn]] void __assert_fail(const char*, const char*, unsigned, const char*) noexcept
    __asm__("perceptile_shim_assert");
}

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <type_traits>

// __global__, __device__, __shared__, __launch_bounds__ and __noinline__ are left for the rewriter.
#define __device__ __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __maxnreg__(count)
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)
#define CUDART_VERSION 12040
#define CUDARTAPI
#define CUDART_CB

#include "atomics.h"
#include "forbidden.h"
#include "intrinsics.h"
#include "launch.h"
#include "threads.h"
