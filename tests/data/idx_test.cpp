#include <algorithm>
#include <cmath>

#include "data/fixtures.hpp"
#include "perceptile/dataset.hpp"
#include "perceptile/error.hpp"
#include "perceptile/io.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace perceptile {
namespace {

using test::gzip;
using test::idx;
using test::IdxType;
using test::mentions;
using Bytes = std::vector<std::uint8_t>;
using Indices = std::vector<std::int32_t>;
using Names = std::vector<std::string>;

const std::vector<double> levels{0, 1, 2, 3, 100, 127, 128, 200, 254, 255, 0, 51};
const std::string two_images = idx({2, 2, 3}, levels);
const std::string two_labels = idx({2}, {1, 0});

/// The names mislead on purpose: only the content may count. Checks that `load_dataset` reads the same.
Dataset read(const std::string& images, const std::string& labels = two_labels) {
  test::Scratch scratch;
  Dataset data = Dataset::from_idx(scratch.write("images.gz", images), scratch.write("labels", labels));
  const Dataset loaded = load_dataset(scratch / "images.gz", {.labels = scratch / "labels"});
  CHECK(loaded.class_names == data.class_names);
  CHECK(loaded.train.digest() == data.train.digest());
  CHECK(loaded.train.is_table() == data.train.is_table());
  return data;
}

std::vector<double> mapped(double scale, double offset) {
  std::vector<double> values = levels;
  for (double& value : values) value = value * scale + offset;
  return values;
}

std::string with_words_reversed(std::string bytes, std::size_t from, std::size_t to) {
  for (std::size_t at = from; at < to; at += 4) std::reverse(&bytes[at], &bytes[at + 4]);
  return bytes;
}

TEST_CASE("IDX bytes are read as they are stored") {
  const Dataset data = read(two_images);
  CHECK(data.train.height == 2);
  CHECK(data.train.width == 3);
  CHECK(std::get<Bytes>(data.train.pixels) == Bytes(levels.begin(), levels.end()));
  CHECK(data.train.labels == Indices{1, 0});
  CHECK(data.class_names == Names{"0", "1"});
  CHECK_FALSE(data.test);
}

TEST_CASE("the same pictures give the same digest however they are stored") {
  const std::string images = GENERATE(
      gzip(two_images), gzip(two_images.substr(0, 9)) + gzip(two_images.substr(9)),
      gzip(two_images) + std::string(9, '\0'), idx({2, 2, 3}, levels, IdxType::i16),
      idx({2, 2, 3}, levels, IdxType::i32), idx({2, 2, 3}, levels, IdxType::f32),
      idx({2, 2, 3}, mapped(1 / 255.0, 0), IdxType::f32), idx({2, 2, 3}, mapped(2 / 255.0, -1), IdxType::f32),
      idx({2, 2, 3}, mapped(1 / 255.0, 0), IdxType::f64), idx({2, 2, 3, 1}, levels),
      idx({2, 1, 2, 3}, levels));
  CHECK(read(images, gzip(two_labels)).train.digest() == read(two_images).train.digest());
}

TEST_CASE("the digest covers the shape and each pixel and label") {
  const Split original = read(two_images).train;
  // zlib.crc32(struct.pack("<3i", 2, 2, 3) + bytes(levels) + struct.pack("<2i", 1, 0))
  CHECK(original.digest() == "ecb4b9de");
  CHECK(read(idx({2, 3, 2}, levels)).train.digest() != original.digest());
  CHECK(read(two_images, idx({2}, {0, 1})).train.digest() != original.digest());
  Split changed = original;
  std::get<Bytes>(changed.pixels).back() ^= 1U;
  CHECK(changed.digest() != original.digest());
}

TEST_CASE("pixels between the byte levels stay floats from 0 to 1") {
  const auto [low, high] = GENERATE(table<double, double>({{0, 1}, {-1, 1}, {0, 255}}));
  const Dataset data = read(idx({2, 1, 2}, {low, high, (low + high) / 2, low}, IdxType::f32));
  CHECK(std::get<std::vector<float>>(data.train.pixels) == std::vector<float>{0, 1, 0.5, 0});
}

TEST_CASE("flat rows are squares and binary pixels are full ink") {
  std::vector<double> bits(128);
  Bytes expected(bits.size());
  for (std::size_t at = 27; at < 100; at += 8) {
    bits[at] = 1;
    expected[at] = 255;
  }
  const Split split = read(idx({2, 64}, bits)).train;
  CHECK(split.height == 8);
  CHECK(split.width == 8);
  CHECK(std::get<Bytes>(split.pixels) == expected);
}

TEST_CASE("four columns of bytes are a table") {
  const Split split = read(idx({2, 4}, {0, 1, 1, 0, 1, 1, 0, 0})).train;
  CHECK(std::get<std::vector<float>>(split.pixels) == std::vector<float>{0, 1, 1, 0, 1, 1, 0, 0});
}

TEST_CASE("flat rows that are no squares are a table") {
  const Split split = read(idx({2, 3}, {-4, 0.5, 900, 1, 2, 3}, IdxType::f32)).train;
  CHECK(split.feature_names == Names(3));
  CHECK(std::get<std::vector<float>>(split.pixels) == std::vector<float>{-4, 0.5, 900, 1, 2, 3});
}

TEST_CASE("the classes are the labels that occur") {
  const auto [labels, names] = GENERATE(table<std::string, Names>({
      {idx({2}, {26, 1}), {"1", "26"}},
      {idx({2}, {1, -1}, IdxType::i8), {"-1", "1"}},
      {idx({2}, {10, 9}, IdxType::f32), {"9", "10"}},
      {idx({2, 3}, {70000, 5, 6, 300, 8, 9}, IdxType::i32), {"300", "70000"}},
      {idx({2, 3}, {0, 0, 1, 0, 1, 0}, IdxType::f32), {"1", "2"}},
  }));
  const Dataset data = read(two_images, labels);
  CHECK(data.class_names == names);
  CHECK(data.train.labels == Indices{1, 0});
}

TEST_CASE("a bad image file is refused with its name and the cause") {
  const std::string packed = gzip(two_images);
  std::string bad_crc = packed;
  bad_crc[packed.size() - 8] ^= 1;
  const std::string floats = idx({2, 2, 3}, levels, IdxType::f32);
  const auto [content, cause] = GENERATE_REF(table<std::string, std::string>({
      {"", "it is empty"},
      {"\xEF\xBB\xBF\r\n<!DOCTYPE html><title>Forbidden</title>", "an HTML page"},
      {gzip("<html></html>"), "an HTML page"},
      {"404: Not Found\n", "text that starts \"404: Not Found\""},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "a Git LFS pointer"},
      {"\xFF\xD8\xFF\xE0", "a JPEG picture"},
      {gzip(packed), "a gzip archive"},
      {packed.substr(0, 2), "cut off"},
      {packed.substr(0, packed.size() - 1), "cut off"},
      {bad_crc, "gzip data is damaged"},
      {two_images.substr(0, 3), "ends inside its IDX header"},
      {two_images.substr(0, 10), "ends inside its IDX header"},
      {two_images.substr(0, 27), "claims 2 x 2 x 3 values (28 bytes in all), but the file holds only 27"},
      {two_images + "x", "the file holds more"},
      {gzip(two_images + "x"), "the file holds more"},
      {idx({20'000'000, 28, 28}, levels), "the file holds only 28"},
      {gzip(idx({20'000'000, 28, 28}, levels)), "the file holds only 28"},
      {idx({~0U, ~0U, ~0U}, levels), "the limit is 16 GiB"},
      {with_words_reversed(two_images, 0, 16), "little-endian"},
      {with_words_reversed(two_images, 4, 16), "little-endian"},
      {with_words_reversed(floats, 16, floats.size()), "byte order"},
      {idx({2, 2, 3}, mapped(2, 0), IdxType::i32), "run from 0 to 510"},
      {idx({2, 1, 1}, {-0.5, 2.75}, IdxType::f32), "run from -0.5 to 2.75"},
      {idx({2, 1, 1}, {0, std::nan("")}, IdxType::f32), "not finite"},
      {idx({0, 28, 28}, {}), "no images"},
      {idx({2, 0, 28}, {}), "no images"},
      {idx({1, 2, 2, 3}, levels), "not grey images"},
      {two_labels, "is it the label file?"},
  }));
  CHECK_THROWS_WITH(read(content), mentions("images.gz: ") && mentions(cause));
}

TEST_CASE("labels that do not go with the images are refused with the cause") {
  CHECK_THROWS_WITH(read(two_images, idx({3}, {0, 1, 2})), mentions("3 labels, but there are 2 samples"));
  CHECK_THROWS_WITH(read(two_images, two_images), mentions("is it the image file?"));
  CHECK_THROWS_WITH(read(two_images, idx({2, 0}, {})), mentions("not labels"));
  const double label = GENERATE(0.5, 1e10, std::nan(""));
  CHECK_THROWS_WITH(read(two_images, idx({2}, {0, label}, IdxType::f32)),
                    mentions("image 1 is not a whole number"));
}

TEST_CASE("every cut and every flipped header bit of an IDX file is an Error") {
  const std::string intact = GENERATE(as<std::string>{}, two_images, gzip(two_images));
  for (std::size_t length = 0; length < intact.size(); ++length)
    CHECK_THROWS_AS(read(intact.substr(0, length)), Error);
  for (std::size_t bit = 0; bit < 128; ++bit) {
    std::string flipped = two_images;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << bit % 8));
    CHECK_THROWS_AS(read(intact == two_images ? flipped : gzip(flipped)), Error);
  }
}

TEST_CASE("validate names what is wrong with a data set made in memory") {
  Dataset data{
      "made", {"a", "b"}, {1, 2, std::vector<float>{0, 1, 1, 0}, {0, 1}}, Split{1, 1, Bytes{9}, {1}}};
  CHECK_NOTHROW(data.validate());
  const auto after = [&](const auto& edit) {
    Dataset copy = data;
    edit(copy);
    copy.validate();
  };
  CHECK_THROWS_WITH(after([](Dataset& d) { d.train.width = 0; }),
                    mentions("1x0 is not a possible image size"));
  CHECK_THROWS_WITH(after([](Dataset& d) { d.train.width = 3; }),
                    mentions("4 pixels are not as many images"));
  CHECK_THROWS_WITH(after([](Dataset& d) { d.train.labels.clear(); }), mentions("no samples"));
  CHECK_THROWS_WITH(after([](Dataset& d) { d.train.labels[0] = -1; }), mentions("label -1 has no class"));
  CHECK_THROWS_WITH(after([](Dataset& d) { d.test->labels[0] = 2; }), mentions("test split: the label 2"));
  CHECK_THROWS_WITH(after([](Dataset& d) { d.class_names[1] = "a"; }), mentions("two classes are named 'a'"));
  CHECK_THROWS_WITH(after([](Dataset& d) { std::get<1>(d.train.pixels)[3] = HUGE_VALF; }),
                    mentions("image 1 is not finite"));
}

}  // namespace
}  // namespace perceptile
