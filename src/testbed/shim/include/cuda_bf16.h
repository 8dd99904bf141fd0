#pragma once

#include "cuda_fp16.h"

using __nv_bfloat16 = perceptile::shim::Narrow<7>;
using __nv_bfloat162 = perceptile::shim::NarrowPair<7>;
using __nv_bfloat16_raw = __nv_bfloat16::Raw;
using __nv_bfloat162_raw = __nv_bfloat162::Raw;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

PERCEPTILE_SHIM_NARROW(__nv_bfloat16, __nv_bfloat162, bfloat16)

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
