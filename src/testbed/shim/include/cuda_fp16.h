#pragma once

#include "perceptile_shim/narrow.h"

using __half = perceptile::shim::Narrow<10>;
using __half2 = perceptile::shim::NarrowPair<10>;
using __half_raw = __half::Raw;
using __half2_raw = __half2::Raw;
using half = __half;
using half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;

PERCEPTILE_SHIM_NARROW(__half, __half2, half)

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
