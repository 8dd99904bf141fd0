// The property that the fuzzer and the seeded tests both hold the readers to.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "io/archive.hpp"
#include "io/group_file.hpp"
#include "io/splits.hpp"
#include "perceptile/error.hpp"
#include "support/scratch.hpp"

namespace perceptile::test {

/// The first array of an .npz archive, which only a path can name, or else the file itself.
inline Content content_of(const std::string& file) {
  if (!file.starts_with("PK\x03\x04")) return {"file", file};
  static Scratch scratch;
  const std::filesystem::path path = scratch.write("file", file);
  return open_content({path, arrays_in(path).front()});
}

/// Reads `file` as samples, or as the labels and the groups of two, with options that the bits of `choices`
/// pick. Returns false if it is refused with an Error. Throws if anything else goes wrong, or if the result
/// is not a valid data set.
inline bool read_or_refuse(const std::string& file, std::uint16_t choices) {
  const auto chosen = [&](unsigned bit) { return (choices >> bit & 1U) != 0; };
  LoadOptions options{.label_column = chosen(0) ? "last" : "", .shape = chosen(1) ? "2x2" : ""};
  if (chosen(2)) options.header_lines = 1;
  if (chosen(3)) options.decimal_mark = ',';
  if (chosen(4)) options.range = InkLevels{300, -5};
  if (chosen(0) && chosen(1)) options.group_column = "first";
  if (chosen(8)) options.task = chosen(9) ? Task::regress : Task::classify;
  if (chosen(10)) options.label_column = "2,3";
  if (chosen(11)) options.ignore = "1";
  Reading reading{.options = &options, .groups_wanted = !chosen(5)};
  if (chosen(5)) reading.schema = Schema{.height = 2, .width = 2};
  if (chosen(5) && chosen(6)) {
    reading.schema = {
        .table = true,
        .features = {{.name = chosen(12) ? "" : "a"}, {.name = chosen(12) ? "" : "b"}},
        .format = {.label_columns = {"4"}, .unused_columns = {"1"}, .columns = chosen(13) ? 0 : 4},
        .task = options.task,
        .class_names = {"x", "y"}};
    if (chosen(14)) reading.schema->features[1].categories = {"false", "true"};
  }

  Samples samples{{1, 1, std::vector<std::uint8_t>(2), {-1, -1}}};
  if (chosen(15)) samples.keys = {samples.ids = {"id", {"7", "3"}}};
  try {
    if (chosen(7)) samples.split.groups = read_groups(content_of(file), options, samples);
  } catch (const Error&) {
    samples.split.groups.clear();  // it may still hold labels
  }
  try {
    if (chosen(7)) {
      read_labels(content_of(file), options, samples);
    } else {
      samples = read_samples(content_of(file), reading);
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
