// A libFuzzer target for the IDX, NumPy, .npz and text readers. An input is a file, and then two bytes that
// pick the options.
#include "fuzz/readers.hpp"

#include <cstddef>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t length) {
  if (length < 2) return 0;
  const std::uint8_t* choices = bytes + length - 2;
  perceptile::test::read_or_refuse({bytes, choices},
                                   static_cast<std::uint16_t>(choices[0] | choices[1] << 8));
  return 0;
}
