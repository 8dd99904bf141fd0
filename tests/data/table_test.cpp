#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <span>

#include "data/fixtures.hpp"
#include "fuzz/readers.hpp"
#include "io/splits.hpp"
#include "perceptile/io.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace perceptile {
namespace {

using test::mentions;
using Floats = std::vector<float>;

template <typename Item>
Item one_of(std::mt19937& random, std::initializer_list<Item> items) {
  return items.begin()[random() % items.size()];
}

/// One of the ways in which a table can be saved.
struct Dialect {
  std::string separator;
  std::string line_end;
  bool decimal_commas;
  bool quotes;

  explicit Dialect(std::mt19937& random)
      : separator(one_of(random, {",", ", ", ";", "\t", " ", "   ", "|"})),
        line_end(one_of(random, {"\n", "\r\n", "\r", "\n\n", " \n"})),
        decimal_commas(random() % 2 == 0),
        quotes(random() % 4 == 0 || (decimal_commas && separator[0] == ',')) {}

  [[nodiscard]] std::string line(const std::vector<std::string>& cells) const {
    std::string text;
    for (std::string cell : cells) {
      if (decimal_commas) std::ranges::replace(cell, '.', ',');
      text += (text.empty() ? "" : separator) + (quotes ? '"' + cell + '"' : cell);
    }
    return text + line_end;
  }
};

struct SavedTable {
  std::string text;
  Floats values;
  std::vector<std::string> labels;
  LoadOptions options;

  explicit SavedTable(std::mt19937& random) {
    const Dialect dialect(random);
    const std::size_t columns = 1 + random() % 6;
    const bool label_first = random() % 2 == 0;
    const bool named_classes = random() % 2 == 0;
    // "cat 1,5" can be cut in two ways.
    if (columns == 1 && named_classes && dialect.decimal_commas) options.decimal_mark = ',';
    const auto add_line = [&](std::vector<std::string> cells, const std::string& label) {
      cells.insert(label_first ? cells.begin() : cells.end(), label);
      text += dialect.line(cells);
    };
    text = one_of<std::string>(random, {"", "\xEF\xBB\xBF", "Measurements" + dialect.line_end});
    if (random() % 2 == 0) add_line(std::vector<std::string>(columns, "size"), "kind");
    for (std::size_t rows = 4 + random() % 20; rows > 0; --rows) {
      std::vector<std::string> cells;
      for (std::size_t column = 0; column < columns; ++column) {
        values.push_back(static_cast<float>(random() % 4000) - 999.75F);
        cells.push_back(fmt::format("{:g}", values.back()));
      }
      labels.push_back(fmt::format("{}{}", named_classes ? "kind" : "", random() % 3));
      add_line(cells, labels.back());
    }
  }
};

TEST_CASE("a random table in a random dialect is read as it was written") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const SavedTable saved(random);
    INFO(saved.text);
    const Dataset data = make_dataset("", read_samples({"table", saved.text}, {&saved.options}));
    std::vector<std::string> labels;
    labels.reserve(data.train.count());
    for (const std::int32_t label : data.train.labels) labels.push_back(data.class_names[label]);
    REQUIRE(labels == saved.labels);
    REQUIRE(std::get<Floats>(data.train.pixels) == saved.values);
  }
}

TEST_CASE("random categories and gaps and targets in a random dialect are read as they were written") {
  std::mt19937 random(3);
  for (int trial = 0; trial < 500; ++trial) {
    const Dialect dialect(random);
    std::string text = dialect.line({"tint", "size", "price"});
    std::vector<std::string> tints;
    Floats sizes;
    std::vector<double> prices;
    for (std::size_t row = 12 + random() % 20; row > 0; --row) {
      tints.emplace_back(one_of(random, {"red", "red", "tan", "7up", "?"}));
      sizes.push_back(row % 5 == 0 ? -1 : static_cast<float>(random() % 100) + 0.25F);
      prices.push_back(static_cast<double>(random() % 100'000'000) + 0.5);
      text += dialect.line({tints.back(), sizes.back() < 0 ? "NA" : fmt::format("{}", sizes.back()),
                            fmt::format("{}", prices.back())});
    }
    INFO(text);
    const LoadOptions options{.label_column = "price"};
    const Split split = make_dataset("", read_samples({"table", text}, {&options})).train;
    REQUIRE(split.targets == std::vector<std::vector<double>>{prices});
    const auto& cells = std::get<Floats>(split.pixels);
    for (std::size_t row = 0; row < prices.size(); ++row) {
      const float tint = cells.at(2 * row);
      const float size = cells.at(2 * row + 1);
      REQUIRE((std::isnan(tint) ? "?" : split.columns.at(0).categories.at(static_cast<std::size_t>(tint))) ==
              tints[row]);
      REQUIRE((std::isnan(size) ? -1 : size) == sizes[row]);
    }
  }
}

TEST_CASE("a randomly damaged file is refused or gives a valid data set") {
  std::mt19937 random(2);
  const std::string numpy = std::string("\x93NUMPY\x01\x00\x3C\x00", 10) +
                            "{'descr': '<u2', 'fortran_order': True, 'shape': (2, 2, 2)}\n" +
                            std::string(16, '\0');
  const std::string images = test::idx({2, 1, 2}, {0, 1, 2, 3}, test::IdxType::f32);
  constexpr std::string_view telling = "\",;.\t \r\n-+e019#(')x";
  std::array<int, 2> outcomes{};
  for (int trial = 0; trial < 3000; ++trial) {
    std::string file = one_of(random, {SavedTable(random).text, numpy, images});
    for (std::size_t edits = 1 + random() % 3; edits > 0; --edits) {
      const char byte = random() % 4 == 0 ? static_cast<char>(random()) : telling[random() % telling.size()];
      const std::size_t at = random() % (file.size() + 1);
      const std::size_t removed = random() % 3;
      file.replace(at, removed, random() % 2, byte);
    }
    INFO(file);
    ++outcomes.at(test::read_or_refuse(file, static_cast<std::uint16_t>(trial % 2 == 0 ? 0 : random())) ? 1
                                                                                                        : 0);
  }
  CHECK(std::ranges::min(outcomes) >= 100);
}

Model model_of(InputMapping input, std::vector<Feature> features = {}) {
  const Network network{{input.height * input.width, 2}};
  return {network, Floats(network.parameter_count()), input, {"a", "b"}, {}, std::move(features)};
}

Floats inputs_in(const std::string& content, const Model& model) {
  test::Scratch scratch;
  return model.inputs_for(load_rows(scratch.write("rows", content), model));
}

TEST_CASE("rows of features reach a model whether or not they have labels") {
  const Model model = model_of({1, 2, 1, 0}, {{"mass", 1, 2}, {"age", 0, 0.5F}});
  const std::string content =
      GENERATE("3,1.5\n5,2.5\n", "mass,age\n3,1.5\n5,2.5\n", "Age,rank,mass\n1.5,9,3\n2.5,8,5\n",
               "3,1.5,a\n5,2.5,b\n", "label,mass,age\n?,3,1.5\n?,5,2.5\n");
  CHECK(inputs_in(content, model) == Floats{1, 3, 2, 5});
  CHECK_THROWS_WITH(inputs_in("mass,size\n3,1.5\n", model), mentions("feature 'age'"));
  CHECK_THROWS_WITH(inputs_in("3\n5\n", model), mentions("takes 2 features"));
  CHECK_THROWS_WITH(inputs_in("3,1,1\n5,2,0\n", model), mentions("--label-column"));
}

TEST_CASE("ids without a header do not shift the features") {
  const Model model = model_of({1, 2, 1, 0}, {{"", 0, 1}, {"", 0, 1}});
  const Floats features{0.5F, 1, 1.5F, 2, 2.5F, 1, 3.5F, 1};
  CHECK(inputs_in("201,0.5,1\n202,1.5,2\n203,2.5,1\n204,3.5,1\n", model) == features);
  CHECK(inputs_in("201,0.5,1,a\n202,1.5,2,a\n203,2.5,1,b\n204,3.5,1,b\n", model) == features);
  CHECK(inputs_in("5,1\n6,2\n7,1\n8,1\n", model) == Floats{5, 1, 6, 2, 7, 1, 8, 1});
  CHECK_THROWS_WITH(inputs_in("9,0.5,1\n4,1.5,2\n7,2.5,1\n1,3.5,1\n", model),
                    mentions("--label-column first"));
}

TEST_CASE("a header of numbers is known from the model") {
  const Model model = model_of({1, 2, 1, 0}, {{"400", 0, 1}, {"410", 0, 1}});
  CHECK(inputs_in("400,410\n3,1.5\n", model) == Floats{3, 1.5});
}

TEST_CASE("rows of pixels reach a model whether or not they have labels") {
  const std::string content = GENERATE(as<std::string>{}, "0,255,0,0\n", "7,0,255,0,0\n",
                                       "a,b,c,d,label\n0,1,0,0,7\n", test::idx({1, 2, 2}, {0, 255, 0, 0}));
  CHECK(inputs_in(content, model_of({2, 2})) == Floats{-1, 1, -1, -1});
}

}  // namespace
}  // namespace perceptile
