// Defines those calls of forbidden.h that a whole host wrapper needs, for a harness to include.
#pragma once

#include "forbidden.h"

// NOLINTBEGIN(readability-identifier-naming,misc-definitions-in-headers): the names are CUDA's
#pragma GCC visibility push(hidden)
extern "C" {

cudaError_t cudaMalloc(perceptile::shim::Allocated memory, size_t bytes) {
  return perceptile::shim::allocate(memory.pointer, bytes);
}
cudaError_t cudaMallocAsync(perceptile::shim::Allocated memory, size_t bytes, cudaStream_t) {
  return cudaMalloc(memory, bytes);
}
cudaError_t cudaFree(void* memory) { return perceptile::shim::release(memory); }
cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return cudaFree(memory); }

cudaError_t cudaMemset(void* data, int value, size_t bytes) {
  return cudaMemsetAsync(data, value, bytes, perceptile::shim::given_stream());
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind, perceptile::shim::given_stream());
}
cudaError_t cudaMemcpyToSymbolAsync(perceptile::shim::Symbol symbol, const void* from, size_t bytes,
                                    size_t offset, cudaMemcpyKind, cudaStream_t stream) {
  return cudaMemcpyAsync((char*)symbol.address + offset, from, bytes, cudaMemcpyDefault, stream);
}
cudaError_t cudaMemcpyFromSymbolAsync(void* to, perceptile::shim::Symbol symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind, cudaStream_t stream) {
  return cudaMemcpyAsync(to, (const char*)symbol.address + offset, bytes, cudaMemcpyDefault, stream);
}
cudaError_t cudaMemcpyToSymbol(perceptile::shim::Symbol symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, perceptile::shim::given_stream());
}
cudaError_t cudaMemcpyFromSymbol(void* to, perceptile::shim::Symbol symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, perceptile::shim::given_stream());
}
cudaError_t cudaGetSymbolAddress(void** address, perceptile::shim::Symbol symbol) {
  *address = (void*)symbol.address;
  return cudaSuccess;
}

// Work is done before a call returns, so there is nothing to wait for or to time.
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }
cudaError_t cudaDeviceReset() { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventCreate(cudaEvent_t*, unsigned) { return cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) {
  *milliseconds = 0;
  return cudaSuccess;
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  *stream = (cudaStream_t)stream;
  return cudaSuccess;
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return cudaStreamCreate(stream); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return cudaStreamCreate(stream);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,misc-definitions-in-headers)
