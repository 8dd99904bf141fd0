#include "io/fashion.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "io/words.hpp"

namespace perceptile {
namespace {

constexpr auto garments =
    std::to_array<std::string_view>({"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt",
                                     "Sneaker", "Bag", "Ankle boot"});

bool is_fashion_split(const Split& split) {
  if (split.count() == 60'000) return split.digest() == "461ba785";
  return split.count() == 10'000 && split.digest() == "6b979f6f";
}

bool is_named_fashion(const std::filesystem::path& source) {
  const std::vector<std::string> words = words_in(source);
  const auto is_its_name = [](const std::string& word, const std::string& next) {
    return word == "fashion" && next == "mnist";
  };
  return std::ranges::adjacent_find(words, is_its_name) != words.end() ||
         std::ranges::count(words, "fashionmnist") > 0;
}

}  // namespace

bool name_garments(Dataset& data, const std::filesystem::path& source) {
  const auto is_digit = [](const std::string& name) {
    return name.size() == 1 && name[0] >= '0' && name[0] <= '9';
  };
  if (data.train.height != 28 || data.train.width != 28 || !std::ranges::all_of(data.class_names, is_digit))
    return false;
  if (!is_named_fashion(source) && !is_fashion_split(data.train)) return false;
  for (std::string& name : data.class_names) name = garments[name[0] - '0'];
  return true;
}

}  // namespace perceptile
