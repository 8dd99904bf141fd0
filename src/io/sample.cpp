#include "io/sample.hpp"

// Defines `function`. The assembler includes a file at once, where the compiler would take seconds over an
// array of its bytes.
// clang-format off
#define PERCEPTILE_EMBED(function, file)                                                            \
  asm(".pushsection .rodata\n"                                                                      \
      ".globl perceptile_" #function ", perceptile_" #function "_end\n"                             \
      "perceptile_" #function ": .incbin \"" PERCEPTILE_SAMPLE_FOLDER "/" file "\"\n"               \
      "perceptile_" #function "_end: .popsection");                                                 \
  extern "C" const char perceptile_##function[], perceptile_##function##_end[];                     \
  Content function() {                                                                              \
    return {"the sample's " file, std::string(perceptile_##function, perceptile_##function##_end)}; \
  }
// clang-format on

namespace perceptile::sample {

PERCEPTILE_EMBED(train_images, "train-images-idx3-ubyte.gz")
PERCEPTILE_EMBED(train_labels, "train-labels-idx1-ubyte.gz")
PERCEPTILE_EMBED(test_images, "test-images-idx3-ubyte.gz")
PERCEPTILE_EMBED(test_labels, "test-labels-idx1-ubyte.gz")

}  // namespace perceptile::sample
