// This suite links perceptile::core alone, as a program that calls Dataset::from_idx may.
#include "perceptile/dataset.hpp"
#include "support/catch.hpp"

namespace perceptile {
namespace {

TEST_CASE("core alone reads a gzipped pair of IDX files") {
  const std::filesystem::path folder = PERCEPTILE_SAMPLE_FOLDER;
  const Dataset data =
      Dataset::from_idx(folder / "test-images-idx3-ubyte.gz", folder / "test-labels-idx1-ubyte.gz");
  CHECK_NOTHROW(data.validate());
  CHECK(data.train.count() == 1000);
  CHECK(data.train.height == 28);
  CHECK(data.train.width == 28);
  CHECK(data.class_names == std::vector<std::string>{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"});
}

}  // namespace
}  // namespace perceptile
