#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <variant>

#include "common/console.hpp"
#include "output.hpp"
#include "util/display.hpp"

namespace perceptile::app {
namespace {

std::string split_of(std::string_view split, std::string_view data) {
  if (split == "train") return fmt::format("all of {}", data_label(data));
  return fmt::format("the {} of {}", split == "holdout" ? "holdout" : fmt::format("{} split", split),
                     data_label(data));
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

std::string rmse_and_r2(double rmse, std::optional<double> r2) {
  return fmt::format("RMSE {:.5g}{}", rmse, r2 ? fmt::format(", R2 {:.4f}", *r2) : "");
}

std::string class_table(const EvalResult& result) {
  const auto percent = [](std::optional<double> share) {
    return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
  };
  std::size_t width = 5;
  for (const std::string& name : result.class_names) width = std::max(width, name.size());
  std::string table = line("{:{}}  samples  recall  precision", "class", width);
  for (std::size_t k = 0; k < result.class_names.size(); ++k) {
    const ClassScore& score = result.evaluation.classes[k];
    table += line("{:{}}  {:>7}  {:>6}  {:>9}", result.class_names[k], width, score.count,
                  percent(score.recall()), percent(score.precision()));
  }
  return table;
}

std::string describe(const std::vector<Feature>& features) {
  const auto categorical =
      std::ranges::count_if(features, [](const Feature& one) { return !one.categories.empty(); });
  return fmt::format("{} plain features, standardised{}", features.size(),
                     categorical > 0 ? fmt::format(" or, for {} of them, one-hot", categorical) : "");
}

std::string describe(const Dataset& data) {
  const auto split_line = [](const char* title, const Split& split) {
    const std::string samples = split.is_table() ? fmt::format(" rows of {}{}", split.width,
                                                               split.width == 1 ? " feature" : " features")
                                                 : fmt::format(" images of {}x{}", split.height, split.width);
    const auto categorical =
        std::ranges::count_if(split.columns, [](const Column& one) { return !one.categories.empty(); });
    return line("{:9}{}{}{}, digest {}", title, split.count(), samples,
                categorical > 0 ? fmt::format(" ({} categorical)", categorical) : "", split.digest());
  };
  return line("data     {}", data_label(data.name)) +
         (data.is_regression() ? line("targets  {}", fmt::join(data.target_names, ", "))
                               : line("classes  {}", fmt::join(data.class_names, ", "))) +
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
          : describe(model.features());
  std::string text = line("net         {}, {} parameters", name_of(network), network.parameter_count());
  text += line("activation  {}", name_of(network.activation));
  text += line("loss        {}", name_of(network.loss));
  text += line("input       {}", inputs);
  if (framing) text += line("framing     {}, {}x{}", name_of(framing->kind), framing->height, framing->width);
  const InputFormat& format = model.format();
  if (format.range) text += line("range       {:g}:{:g}", format.range->background, format.range->ink);
  if (format.transposed.value_or(false)) text += line("transposed  yes");
  if (!format.label_columns.empty()) text += line("labels in   {}", fmt::join(format.label_columns, ", "));
  if (!format.unused_columns.empty()) text += line("left out    {}", fmt::join(format.unused_columns, ", "));
  return text +
         line("{:12}{}", model.is_regression() ? "targets" : "classes", fmt::join(model.class_names(), ", "));
}

}  // namespace

std::string to_text(const TrainResult& result) {
  std::string text;
  if (result.best) {
    text +=
        line("trained      {} {} in {} ({:.2f} us a sample)", result.epochs,
             result.epochs == 1 ? "epoch" : "epochs", duration(result.train_seconds), result.us_per_sample());
    const std::string scores =
        result.is_regression() ? rmse_and_r2(result.scored->rmse(), result.scored->r2())
                               : "errors " + share_of(result.best->validation_errors, result.scored_count());
    text +=
        line("best         epoch {}, {} {}{}", result.best->epoch,
             result.validation_count > 0 ? "validation" : "training-set", scores,
             result.holdout.count > 0 ? fmt::format(" on the holdout, fold {}", result.holdout.fold) : "");
  }
  if (const auto& test = result.test) {
    text += line("{} on {}",
                 test->is_regression() ? "test         " + rmse_and_r2(test->rmse(), test->r2())
                                       : "test errors  " + share_of(test->errors, test->count),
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
  const bool regression = summary.members.front().rmse.has_value();
  std::string text = line("{} on {}:", regression ? "RMSE" : "errors", split_of(summary.split, summary.data));
  for (const MembersSummary::Member& member : summary.members) {
    const Recipe& recipe = member.recipe;
    text += line("{:13}{}  {}, seed {}{}{}", member.folder,
                 regression ? fmt::format("{:.5g}", *member.rmse) : share_of(member.errors, member.count),
                 recipe.name, recipe.seed,
                 recipe.holdout.count > 0 ? fmt::format(", fold {}", recipe.holdout.fold) : "",
                 member.best ? fmt::format(", best epoch {}", member.best->epoch) : "");
  }
  std::string committee = "not scored, since the members hold out different samples";
  if (summary.committee) committee = share_of(*summary.committee, summary.members.front().count);
  if (summary.committee_rmse) committee = fmt::format("{:.5g}", *summary.committee_rmse);
  if (regression) {
    double sum = 0;
    for (const MembersSummary::Member& member : summary.members) sum += member.rmse.value_or(0);
    text += line("mean         {:.5g}", sum / static_cast<double>(summary.members.size()));
  } else if (summary.count()) {
    const auto [lowest, highest] = summary.error_range();
    text += line("mean         {:.1f} ({:.3f}%)", summary.mean_errors(), 100 * summary.error_rate());
    text += line("range        {} to {}", lowest, highest);
  } else {  // errors in folds of different sizes cannot be compared
    const auto [lowest, highest] = summary.rate_range();
    text += line("mean         {:.3f}% of all the held-out samples", 100 * summary.error_rate());
    text += line("range        {:.3f}% to {:.3f}%", 100 * lowest, 100 * highest);
  }
  return text + line("committee    {}", committee) + line("folder       {}", result.folder);
}

std::string to_text(const EvalResult& result) {
  constexpr std::size_t max_readable_classes = 30;
  const Evaluation& counts = result.evaluation;
  std::string summary = line(
      "{} on {}{}{}",
      counts.is_regression() ? rmse_and_r2(counts.rmse(), counts.r2())
                             : "errors  " + share_of(counts.errors, counts.count),
      split_of(result.split, result.data),
      result.models.size() > 1 ? fmt::format(", by a committee of {}", result.models.size()) : "",
      result.average > 0
          ? fmt::format(", averaged over {} deformation{}", result.average, result.average == 1 ? "" : "s")
          : "");
  for (std::size_t k = 0; counts.targets.size() > 1 && k < counts.targets.size(); ++k)
    summary +=
        line("{}: {}", result.class_names[k], rmse_and_r2(counts.targets[k].rmse, counts.targets[k].r2));
  if (counts.is_regression()) return summary;
  if (result.class_names.size() > 2)
    summary += line("the second guess is right for {} of those, which leaves {}",
                    counts.errors - counts.top_two_errors, share_of(counts.top_two_errors, counts.count));
  summary += line("log-loss  {:.4f}", counts.log_loss) + class_table(result);
  return summary + (result.class_names.size() <= max_readable_classes ? confusion_table(result) : "");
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
