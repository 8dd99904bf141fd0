// Which spellings of a cell stand for one category.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perceptile {

/// Whether these are the categories of a column of booleans.
bool are_truths(std::span<const std::string> categories);

struct Spelling {
  std::string name;
  std::string key;  ///< the same for all spellings of a category; empty for a missing value
};
Spelling spelling_of(std::string_view cell, bool is_boolean);

/// Each cell as `categories` spell it. A missing value becomes empty, and an unknown one stays.
std::vector<std::string> spelt_as(std::span<const std::string> categories, std::vector<std::string> cells);

}  // namespace perceptile
