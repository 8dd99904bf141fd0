#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <variant>

#include "common/console.hpp"
#include "output.hpp"
#include "util/display.hpp"

namespace perceptile::app {
namespace {

template <typename... Values>
std::string line(fmt::format_string<Values...> format, Values&&... values) {
  return printable(fmt::format(format, std::forward<Values>(values)...)) + '\n';
}

std::string source_of(const Prediction& prediction) {
  return prediction.row == 0 ? prediction.file : fmt::format("{}:{}", prediction.file, prediction.row);
}

std::string split_of(std::string_view split, std::string_view data) {
  if (split == "train") return fmt::format("all of {}", data_label(data));
  return fmt::format("the {} of {}", split == "test" ? "test split" : "holdout", data_label(data));
}

std::string how_to_resume(const std::string& folder) {
  return line("stopped and saved; to continue, repeat the command with --out {} --resume", folder);
}

std::string confusion_table(const EvalResult& result) {
  std::size_t width = std::to_string(result.evaluation.count).size();
  for (const std::string& name : result.class_names) width = std::max(width, name.size());
  const auto row = [&](const std::string& title, const auto& cells) {
    std::string text = fmt::format("{:>{}}", title, width);
    for (const auto& cell : cells) text += fmt::format("{:>{}}", cell, width + 1);
    return line("{}", text);
  };
  std::string table =
      line("a row for each label, a column for each prediction:") + row("", result.class_names);
  for (std::size_t k = 0; k < result.class_names.size(); ++k) {
    table += row(result.class_names[k], result.evaluation.confusion[k]);
  }
  return table;
}

std::string describe(const Dataset& data) {
  const auto split_line = [](const char* title, const Split& split) {
    const std::string samples = split.is_table() ? fmt::format(" rows of {}{}", split.width,
                                                               split.width == 1 ? " feature" : " features")
                                                 : fmt::format(" images of {}x{}", split.height, split.width);
    return line("{:9}{}{}, digest {}", title, split.count(), samples, split.digest());
  };
  return line("data     {}", data_label(data.name)) + line("classes  {}", fmt::join(data.class_names, ", ")) +
         split_line("train", data.train) + (data.test ? split_line("test", *data.test) : "");
}

std::string describe(const Model& model) {
  const Network& network = model.network();
  const InputMapping& input = model.input();
  const std::optional<Framing>& framing = model.framing();
  const std::string inputs =
      model.input_kind() != InputKind::table
          ? fmt::format("{}x{}, scale {:g}, offset {:g}{}{}{}, {}", input.height, input.width, input.scale,
                        input.offset, input.padding > 0 ? fmt::format(", padding {}", input.padding) : "",
                        input.deskew ? ", deskewed" : "",
                        input.ink_width > 0 ? fmt::format(", ink width {}", input.ink_width) : "",
                        name_of(input.interpolation))
          : fmt::format("{} plain features, standardised", model.features().size());
  std::string text = line("net         {}, {} parameters", name_of(network), network.parameter_count());
  text += line("activation  {}", name_of(network.activation));
  text += line("loss        {}", name_of(network.loss));
  text += line("input       {}", inputs);
  if (framing) text += line("framing     {}, {}x{}", name_of(framing->kind), framing->height, framing->width);
  return text + line("classes     {}", fmt::join(model.class_names(), ", "));
}

}  // namespace

std::string to_text(const TrainResult& result) {
  std::string text;
  if (result.best) {
    text +=
        line("trained      {} {} in {} ({:.2f} us a sample)", result.epochs,
             result.epochs == 1 ? "epoch" : "epochs", duration(result.train_seconds), result.us_per_sample());
    text +=
        line("best         epoch {}, validation errors {}{}", result.best->epoch,
             share_of(result.best->validation_errors, result.validation_count()),
             result.holdout.count > 0 ? fmt::format(" on the holdout, fold {}", result.holdout.fold) : "");
  }
  if (result.test) {
    text += line("test errors  {} on {}", share_of(result.test->errors, result.test->count),
                 data_label(result.test_data));
  }
  for (const OutsideKernel& one : result.kernels)
    text += line("kernel       {}, launched {} times", one.kernel.descriptor().name, one.kernel.launches());
  text += line("wall time    {}", duration(result.wall_seconds));
  text += line("model        {}", result.model);
  return result.signal == 0 ? text : text + how_to_resume(result.folder);
}

std::string to_text(const MembersResult& result) {
  if (!result.summary)
    return line("not finished: {}", fmt::join(result.missing, ", ")) + how_to_resume(result.folder);
  const MembersSummary& summary = *result.summary;
  std::string text = line("errors on {}:", split_of(summary.split, summary.data));
  for (const MembersSummary::Member& member : summary.members) {
    const Recipe& recipe = member.recipe;
    text +=
        line("{:13}{}  {}, seed {}{}{}", member.folder, share_of(member.errors, member.count), recipe.name,
             recipe.seed, recipe.holdout.count > 0 ? fmt::format(", fold {}", recipe.holdout.fold) : "",
             member.best ? fmt::format(", best epoch {}", member.best->epoch) : "");
  }
  if (summary.count()) {
    const auto [lowest, highest] = summary.error_range();
    text += line("mean         {:.1f} ({:.3f}%)", summary.mean_errors(), 100 * summary.error_rate());
    text += line("range        {} to {}", lowest, highest);
  } else {  // errors in folds of different sizes cannot be compared
    const auto [lowest, highest] = summary.rate_range();
    text += line("mean         {:.3f}% of all the held-out samples", 100 * summary.error_rate());
    text += line("range        {:.3f}% to {:.3f}%", 100 * lowest, 100 * highest);
  }
  text +=
      line("committee    {}", summary.committee ? share_of(*summary.committee, summary.members.front().count)
                                                : "not scored, since the members hold out different samples");
  return text + line("folder       {}", result.folder);
}

std::string to_text(const EvalResult& result) {
  constexpr std::size_t max_readable_classes = 30;
  const Evaluation& counts = result.evaluation;
  std::string summary = line(
      "errors  {} on {}{}{}", share_of(counts.errors, counts.count), split_of(result.split, result.data),
      result.models.size() > 1 ? fmt::format(", by a committee of {}", result.models.size()) : "",
      result.average > 0
          ? fmt::format(", averaged over {} deformation{}", result.average, result.average == 1 ? "" : "s")
          : "");
  summary += line("the second guess is right for {} of those, which leaves {}",
                  counts.errors - counts.top_two_errors, share_of(counts.top_two_errors, counts.count));
  return summary + (result.class_names.size() <= max_readable_classes ? confusion_table(result) : "");
}

std::string to_text(const PredictResult& result) {
  constexpr std::size_t widest_column = 60;
  std::size_t width = 0;
  for (const Prediction& prediction : result.predictions)
    width = std::max(width, source_of(prediction).size());
  const auto spell = [&](const Guess& guess) {
    return fmt::format("{} ({:.1f}%)", result.class_names[guess.label], 100.0 * guess.confidence);
  };
  std::string text;
  for (const Prediction& prediction : result.predictions) {
    std::string verdict = prediction.error.empty() ? "blank" : "unreadable";
    if (const auto& guesses = prediction.guesses) {
      verdict =
          spell(guesses->front()) + (guesses->back().label < 0 ? "" : "  second " + spell(guesses->back()));
    }
    text += line("{:{}}  {}", source_of(prediction), std::min(width, widest_column), verdict);
  }
  return text;
}

std::string to_csv(const PredictResult& result) {
  const std::vector<Prediction>& all = result.predictions;
  const bool one_table = std::ranges::all_of(
      all, [&](const Prediction& one) { return one.row > 0 && one.file == all.front().file; });
  const bool has_ids = one_table && !result.ids.values.empty();
  std::string text =
      (has_ids && !result.ids.name.empty() ? csv_cell(result.ids.name) : "ImageId") + ",Label\n";
  for (const Prediction& one : all) {
    const std::string place = one_table ? std::to_string(one.row) : source_of(one);
    text += csv_cell(has_ids ? result.ids.values.at(one.row - 1) : place) + ',';
    text += (one.guesses ? csv_cell(result.class_names[one.guesses->front().label]) : "") + '\n';
  }
  return text;
}

std::string to_text(const report::RunReport& result) { return line("wrote {}", result.file); }

std::string to_text(const InspectResult& result) {
  return std::visit([](const auto& subject) { return describe(subject); }, result);
}

std::string to_text(const report::DeformationSheet& result) {
  return line("wrote {}: {} images, each as it is and then in {} epochs", result.file, result.rows,
              result.columns - 1);
}

}  // namespace perceptile::app
