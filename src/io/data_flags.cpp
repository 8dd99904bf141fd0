#include "io/data_flags.hpp"

#include <fmt/format.h>

#include <array>

#include "model/names.hpp"
#include "util/numbers.hpp"

namespace perceptile {
namespace {

constexpr auto decimal_names = std::to_array<Named<char>>({{"point", '.'}, {"comma", ','}});
constexpr auto answer_names = std::to_array<Named<bool>>({{"yes", true}, {"no", false}});
constexpr auto task_choices = std::to_array<Named<std::optional<Task>>>(
    {{"auto", std::nullopt}, {"classify", Task::classify}, {"regress", Task::regress}});

InkLevels parse_levels(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos)
    throw Error(fmt::format("--range: '{}' is not BACKGROUND:INK, as in 0:255", text));
  return {parse_number<float>("--range", text.substr(0, colon)),
          parse_number<float>("--range", text.substr(colon + 1))};
}

}  // namespace

LoadOptions load_options(const DataFlags& flags) {
  if (flags.label_column == "") throw Error("--label-column: it is empty");
  if (flags.group_column == "") throw Error("--group-column: it is empty");
  if (flags.ignore == "") throw Error("--ignore: it is empty");
  if (flags.shape == "") throw Error("--shape: it is empty");
  LoadOptions options{.labels = flags.labels,
                      .test = flags.test,
                      .label_column = flags.label_column.value_or(""),
                      .shape = flags.shape.value_or(""),
                      .groups = flags.groups,
                      .group_column = flags.group_column.value_or(""),
                      .ignore = flags.ignore.value_or(""),
                      .validation = flags.validation,
                      .new_head = flags.new_head,
                      .extrapolate = flags.extrapolate};
  if (flags.task) options.task = value_named(task_choices, *flags.task, "--task");
  if (flags.range) options.range = parse_levels(*flags.range);
  if (flags.header) options.header_lines = parse_number<int>("--header", *flags.header);
  if (flags.decimal) options.decimal_mark = value_named(decimal_names, *flags.decimal, "--decimal");
  if (flags.transposed) options.transposed = value_named(answer_names, *flags.transposed, "--transposed");
  return options;
}

std::string with_shape_advice(const InputMismatch& mismatch) {
  return fmt::format("{}; see --shape", mismatch.what());
}

std::string data_label(std::string_view name) {
  return fmt::format("{}{}", name, name == "sample" ? " (the bundled digits, not the MNIST benchmark)" : "");
}

}  // namespace perceptile
