// A libFuzzer target for the IDX, NumPy and text readers. An input is a file, and then a byte that picks the
// options.
#include "fuzz/readers.hpp"

#include <cstddef>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t length) {
  if (length > 0) perceptile::test::read_or_refuse({bytes, bytes + length - 1}, bytes[length - 1]);
  return 0;
}
