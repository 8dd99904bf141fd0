#include <algorithm>
#include <array>
#include <numeric>

#include "data/fixtures.hpp"
#include "perceptile/io.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;
using test::idx;
using test::mentions;
using test::Scratch;
using Bytes = std::vector<std::uint8_t>;
using Indices = std::vector<std::int32_t>;
using Layout = std::array<const char*, 4>;

constexpr Layout standard{"train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte",
                          "t10k-labels-idx1-ubyte"};

/// Two images of 2x3 to train on and one to test on.
void write_set(Scratch& scratch, const Layout& names, const fs::path& folder = {}) {
  scratch.write(folder / names[0], idx({2, 2, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}));
  scratch.write(folder / names[1], idx({2}, {2, 1}));
  scratch.write(folder / names[2], idx({1, 2, 3}, {21, 22, 23, 24, 25, 26}));
  scratch.write(folder / names[3], idx({1}, {2}));
}

Bytes pixels_of(const Split& split) { return std::get<Bytes>(split.pixels); }

TEST_CASE("a data set is found in each layout that people have") {
  const Layout layout = GENERATE(
      as<Layout>{}, standard,
      Layout{"train-images.idx3-ubyte", "train-labels.idx1-ubyte", "t10k-images.idx3-ubyte",
             "t10k-labels.idx1-ubyte"},
      Layout{"TRAIN-IMAGES-IDX3-UBYTE.GZ", "Train-Labels-idx1-ubyte", "T10K-Images.IDX", "t10k_labels.gz"},
      Layout{"train-images-idx3-ubyte/train-images.idx3-ubyte",
             "train-labels-idx1-ubyte/train-labels.idx1-ubyte",
             "t10k-images-idx3-ubyte/t10k-images.idx3-ubyte",
             "t10k-labels-idx1-ubyte/t10k-labels.idx1-ubyte"},
      Layout{"MNIST/raw/train-images-idx3-ubyte", "MNIST/raw/train-labels-idx1-ubyte",
             "MNIST/raw/t10k-images-idx3-ubyte", "MNIST/raw/t10k-labels-idx1-ubyte"},
      Layout{"X_kannada_train-idx3-ubyte", "y_kannada_train-idx1-ubyte", "X_kannada_test-idx3-ubyte",
             "y_kannada_test-idx1-ubyte"},
      Layout{"q-train-images-idx3-ubyte", "q-train-labels-idx2-int", "q-test-images-idx3-ubyte",
             "q-test-labels-idx2-int"},
      Layout{"training/images.bin", "training/labels.bin", "testing/images.bin", "testing/labels.bin"},
      Layout{"trainImages", "trainLabels", "testImages", "testLabels"});
  INFO(layout[0]);
  Scratch scratch;
  write_set(scratch, layout);
  for (const char* clutter :
       {".DS_Store", "._train-images-idx3-ubyte", "train-images.md5", "image.png", "labels.txt"}) {
    scratch.write(clutter, "clutter");
  }

  const Dataset folder = load_dataset(scratch.path());
  CHECK(folder.train.labels == Indices{1, 0});
  REQUIRE(folder.test);
  CHECK(folder.test->labels == Indices{1});
  CHECK(pixels_of(*folder.test) == Bytes{21, 22, 23, 24, 25, 26});

  const Dataset file = load_dataset(scratch / layout[0]);
  CHECK(file.train.digest() == folder.train.digest());
  CHECK_FALSE(file.test);
}

TEST_CASE("a file and its packed copy are one data set") {
  Scratch scratch;
  write_set(scratch, standard, "digits");
  for (const std::string name : standard)
    scratch.write("digits/" + name + ".gz", test::gzip(read_file(scratch / "digits" / name)));
  const Dataset data = load_dataset(scratch / "digits/");
  CHECK(data.name == "digits");
  CHECK(data.train.count() == 2);
}

TEST_CASE("a folder with only a test split gives it as the only split") {
  Scratch scratch;
  write_set(scratch, standard);
  fs::remove(scratch / standard[0]);
  fs::remove(scratch / standard[1]);
  const Dataset data = load_dataset(scratch.path());
  CHECK(data.train.count() == 1);
  CHECK_FALSE(data.test);
}

TEST_CASE("a folder that lacks one file of four is refused") {
  const std::size_t missing = GENERATE(0, 1, 2, 3);
  Scratch scratch;
  write_set(scratch, standard);
  fs::remove(scratch / standard[missing]);
  CHECK_THROWS_WITH(
      load_dataset(scratch.path()),
      mentions(standard[missing ^ 1U]) && mentions(missing % 2 == 0 ? "found no images" : "found no labels"));
}

TEST_CASE("a folder with no data set or with several is refused with the way out") {
  Scratch scratch;
  CHECK_THROWS_WITH(load_dataset(scratch / "absent"), mentions("cannot find the data set"));
  CHECK_THROWS_WITH(load_dataset(scratch.path()), mentions("found no IDX file") && mentions("--labels"));
  write_set(scratch, standard, "MNIST/raw");
  write_set(scratch, standard, "FashionMNIST/raw");
  CHECK_THROWS_WITH(load_dataset(scratch.path()), mentions("several data sets") && mentions("--test"));
}

TEST_CASE("a failed download in a folder is explained and not passed over") {
  Scratch scratch;
  write_set(scratch, standard);
  scratch.write(standard[2], "<html>Forbidden</html>");
  CHECK_THROWS_WITH(load_dataset(scratch.path()), mentions(standard[2]) && mentions("an HTML page"));
}

TEST_CASE("the labels and the test split can be named") {
  Scratch scratch;
  write_set(scratch, {"a", "b", "other-images", "other-labels"});
  write_set(scratch, standard, "whole");
  CHECK_THROWS_WITH(load_dataset(scratch / "a"), mentions("found no labels") && mentions("--labels"));
  for (const char* source : {"other-images", "whole"}) {
    const Dataset data = load_dataset(scratch / "a", {.labels = scratch / "b", .test = scratch / source});
    CHECK(data.train.labels == Indices{1, 0});
    REQUIRE(data.test);
    CHECK(data.test->labels == Indices{1});
  }
  const fs::path others = scratch.write("c", idx({2}, {5, 6}));
  CHECK_THROWS_WITH(load_dataset(scratch / "whole", {.labels = others}),
                    mentions("test label '2' is not among"));
}

TEST_CASE("EMNIST is turned upright with a note unless told otherwise") {
  Scratch scratch;
  const Layout emnist{"emnist-letters-train-images-idx3-ubyte", "emnist-letters-train-labels-idx1-ubyte",
                      "emnist-letters-test-images-idx3-ubyte", "emnist-letters-test-labels-idx1-ubyte"};
  write_set(scratch, emnist, "named");
  write_set(scratch, standard, "renamed");
  std::string notes;
  const Dataset data =
      load_dataset(scratch / "named", {.note = [&](const std::string& note) { notes += note; }});
  CHECK(data.train.height == 3);
  CHECK(pixels_of(data.train) == Bytes{1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12});
  CHECK(pixels_of(data.test.value()) == Bytes{21, 24, 22, 25, 23, 26});
  CHECK(data.class_names == std::vector<std::string>{"1", "2"});
  CHECK_THAT(notes, mentions("turned upright"));
  CHECK(load_dataset(scratch / "named", {.transposed = false}).train.height == 2);
  CHECK(load_dataset(scratch / "renamed", {.transposed = true}).train.digest() == data.train.digest());
}

TEST_CASE("the sample is balanced and is what its folder holds") {
  const Dataset sample = load_dataset("sample");
  sample.validate();
  CHECK(sample.name == "sample");
  CHECK(sample.class_names.size() == 10);
  for (int digit = 0; digit < 10; ++digit) {
    CHECK(std::ranges::count(sample.train.labels, digit) == 400);
    CHECK(std::ranges::count(sample.test.value().labels, digit) == 100);
  }
  const Dataset folder = load_dataset(PERCEPTILE_SAMPLE_FOLDER);
  CHECK(sample.train.digest() == folder.train.digest());
  CHECK(sample.test.value().digest() == folder.test.value().digest());
}

TEST_CASE("real MNIST is found through PERCEPTILE_DATA") {
  test::real_data("mnist");
  const Dataset mnist = load_dataset("mnist");
  CHECK(mnist.train.digest() == "86ecf30d");
  CHECK(mnist.test.value().digest() == "bbf62451");
}

TEST_CASE("real Kannada digits are found under their own names") {
  const Dataset kannada = load_dataset(test::real_data("kannada"));
  CHECK(kannada.train.count() == 10'000);
  CHECK(kannada.class_names.size() == 10);
}

TEST_CASE("real QMNIST labels begin with those of MNIST") {
  const fs::path labels = test::real_data("qmnist/qmnist-test-labels-idx2-int.gz");
  const Split mnist = load_dataset(test::real_data("mnist/t10k-images-idx3-ubyte.gz")).train;
  Scratch scratch;
  const fs::path blanks = scratch.write("blanks", idx({60'000, 1, 1}, std::vector<double>(60'000)));
  const Indices qmnist = load_dataset(blanks, {.labels = labels}).train.labels;
  CHECK(Indices(qmnist.begin(), qmnist.begin() + 10'000) == mnist.labels);
}

TEST_CASE("a PNG holds the pixels that it was given") {
  const Scratch scratch;
  Bytes pixels(17 * 31);
  std::iota(pixels.begin(), pixels.end(), 0);
  save_png(scratch / "sheet.png", pixels, 17, 31);
  int height = 0;
  int width = 0;
  CHECK(test::decode_png(read_file(scratch / "sheet.png"), height, width) == pixels);
  CHECK(height == 17);
  CHECK(width == 31);
  CHECK_THROWS_WITH(save_png(scratch / "sheet.png", pixels, 17, 30), mentions("not a picture of 17x30"));
}

}  // namespace
}  // namespace perceptile
