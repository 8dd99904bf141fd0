// What nvcc declares and Clang does not. tidy.py puts it before every CUDA file.
#pragma once
#pragma clang system_header

__device__ void __stcs(float4* address, float4 value);
__device__ void __stcs(uint2* address, uint2 value);
__device__ void __stwb(uint2* address, uint2 value);
