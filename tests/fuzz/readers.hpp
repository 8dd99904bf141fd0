// The property that the fuzzer and the seeded tests both hold the readers to.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "io/group_file.hpp"
#include "io/splits.hpp"
#include "perceptile/error.hpp"

namespace perceptile::test {

/// Reads `file` as samples, or as the labels and the groups of two, with options that the bits of `choices`
/// pick. Returns false if it is refused with an Error. Throws if anything else goes wrong, or if the result
/// is not a valid data set.
inline bool read_or_refuse(const std::string& file, std::uint8_t choices) {
  const auto chosen = [&](unsigned bit) { return (choices >> bit & 1U) != 0; };
  LoadOptions options{.label_column = chosen(0) ? "last" : "", .shape = chosen(1) ? "2x2" : ""};
  if (chosen(2)) options.header_lines = 1;
  if (chosen(3)) options.decimal_mark = ',';
  if (chosen(4)) options.range = InkLevels{300, -5};
  if (chosen(0) && chosen(1)) options.group_column = "first";
  Reading reading{.options = &options, .groups_wanted = !chosen(5)};
  if (chosen(5)) reading.schema = chosen(6) ? Schema{true, 1, 2, {{"a"}, {"b"}}} : Schema{false, 2, 2};

  Samples samples{{1, 1, std::vector<std::uint8_t>(2), {-1, -1}}};
  try {
    if (chosen(7)) samples.split.groups = read_groups({"file", file}, options, samples);
  } catch (const Error&) {
    samples.split.groups.clear();  // it may still hold labels
  }
  try {
    if (chosen(7)) {
      read_labels({"file", file}, options, samples);
    } else {
      samples = read_samples({"file", file}, reading);
    }
  } catch (const Error&) {
    return false;
  }
  if (!samples.is_labelled()) {
    samples.labels.emplace();
    while (samples.labels->count() < samples.split.count()) samples.labels->add("any");
  }
  make_dataset("file", std::move(samples)).validate();
  return true;
}

}  // namespace perceptile::test
