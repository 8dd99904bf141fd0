#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace perceptile::testbed {

/// Pieces of GPU memory that lie gigabytes apart. Only their own pages are backed, so an offset that has
/// overflowed 32 bits faults.
class FarMemory {
 public:
  FarMemory(std::int64_t pieces, std::size_t bytes, std::int64_t stride);
  FarMemory(const FarMemory&) = delete;
  FarMemory& operator=(const FarMemory&) = delete;
  ~FarMemory();

  [[nodiscard]] std::byte* data() const;

 private:
  CUdeviceptr start_ = 0;
  std::size_t reserved_ = 0;
  std::size_t page_ = 0;
  std::vector<CUdeviceptr> pages_;
};

}  // namespace perceptile::testbed
