// One of the library's 16-bit matrix products, on the program's own memory: c = a * b^T.
#include <algorithm>
#include <exception>
#include <iostream>
#include <memory>
#include <vector>

#include "gemm/gemm.hpp"
#include "tile/check.hpp"

namespace {

template <typename T>
std::shared_ptr<T> on_gpu(const std::vector<T>& values) {
  void* memory = nullptr;
  perceptile::check(cudaMalloc(&memory, values.size() * sizeof(T)), "allocate memory");
  const std::shared_ptr<T> owner(static_cast<T*>(memory), cudaFree);
  perceptile::check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyDefault),
                    "copy memory");
  return owner;
}

}  // namespace

int main() try {
  namespace gemm = perceptile::gemm;
  constexpr int size = 256;
  constexpr auto count = std::size_t{size} * size;
  const auto a = on_gpu(std::vector(count, __float2bfloat16(2)));
  const auto b = on_gpu(std::vector(count, __float2bfloat16(3)));
  std::vector<float> sums(count);
  const auto c = on_gpu(sums);

  gemm::Store<__nv_bfloat16, gemm::Layout::nt> store;
  store.wide = {c.get(), size, size, size};
  const gemm::Product<decltype(store)> product{
      {a.get(), size, size, size}, {b.get(), size, size, size}, store};
  gemm::multiply(gemm::Card::current(), /*stream=*/nullptr, product);

  perceptile::check(cudaMemcpy(sums.data(), c.get(), count * sizeof(float), cudaMemcpyDefault),
                    "copy memory");
  std::cout << std::ranges::count(sums, 2.0F * 3 * size) << " of " << count << " sums are right\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
