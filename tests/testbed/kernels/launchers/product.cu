// A launcher in a namespace, with a stream, and with its parameters in another order than its reference's.
#include <cuda_fp16.h>

namespace blas {

// NOLINTBEGIN(readability-identifier-naming): as in the literature
constexpr int TILE = 16;

__global__ void tiles(float* c, const float* a, const float* b, int M, int N, int K, int lda, float alpha,
                      float beta) {
  __shared__ float a_tile[TILE][TILE];
  __shared__ float b_tile[TILE][TILE];
  const int x = static_cast<int>(threadIdx.x);
  const int y = static_cast<int>(threadIdx.y);
  const int tile = static_cast<int>(blockIdx.x);
  const int tiles_across = (N + TILE - 1) / TILE;
  const int row = tile / tiles_across * TILE + y;
  const int column = tile % tiles_across * TILE + x;
  float sum = 0;
  for (int k = 0; k < K; k += TILE) {
    a_tile[y][x] = row < M && k + x < K ? a[row * lda + k + x] : 0;
    b_tile[y][x] = column < N && k + y < K ? b[(k + y) * N + column] : 0;
    __syncthreads();
    for (int i = 0; i < TILE; ++i) sum += a_tile[y][i] * b_tile[i][x];
    __syncthreads();
  }
  if (row < M && column < N) c[row * N + column] = alpha * sum + beta * c[row * N + column];
}

void multiply(cudaStream_t stream, float* c, const float* a, const float* b, int M, int N, int K, int lda,
              float alpha, float beta) {
  const dim3 grid((M + TILE - 1) / TILE * ((N + TILE - 1) / TILE));
  tiles<<<grid, dim3(TILE, TILE), 0, stream>>>(c, a, b, M, N, K, lda, alpha, beta);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace blas
