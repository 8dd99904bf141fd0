#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <variant>

#include "common/console.hpp"
#include "common/quoting.hpp"
#include "model/names.hpp"
#include "output.hpp"

namespace perceptile::app {
namespace {

template <typename... Parts>
std::string line(const Parts&... parts) {
  return printable((fmt::to_string(parts) + ...)) + '\n';
}

std::string source_of(const Prediction& prediction) {
  return prediction.row == 0 ? prediction.file : fmt::format("{}:{}", prediction.file, prediction.row);
}

std::string split_of(std::string_view split, std::string_view data) {
  return (split == "train" ? "all of "
                           : fmt::format("the {} of ", split == "test" ? "test split" : "holdout")) +
         data_label(data);
}

std::string how_to_resume(const std::string& folder) {
  return line("stopped and saved; to continue, repeat the command with --out ", folder, " --resume");
}

std::string confusion_table(const EvalResult& result) {
  std::size_t width = std::to_string(result.evaluation.count).size();
  for (const std::string& name : result.class_names) width = std::max(width, name.size());
  const auto row = [&](const std::string& title, const auto& cells) {
    std::string text = fmt::format("{:>{}}", title, width);
    for (const auto& cell : cells) text += fmt::format("{:>{}}", cell, width + 1);
    return line(text);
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
    return line(title, split.count(), samples, ", digest ", split.digest());
  };
  return line("data     ", data_label(data.name)) + line("classes  ", joined(data.class_names, ", ")) +
         split_line("train    ", data.train) + (data.test ? split_line("test     ", *data.test) : "");
}

std::string describe(const Model& model) {
  const Network& network = model.network();
  const InputMapping& input = model.input();
  const std::optional<Framing>& framing = model.framing();
  const std::string inputs =
      model.features().empty()
          ? fmt::format("{}x{}, scale {:g}, offset {:g}{}{}{}, {}", input.height, input.width, input.scale,
                        input.offset, input.padding > 0 ? fmt::format(", padding {}", input.padding) : "",
                        input.deskew ? ", deskewed" : "",
                        input.ink_width > 0 ? fmt::format(", ink width {}", input.ink_width) : "",
                        name_of(interpolation_names, input.interpolation))
          : fmt::format("{} plain features, standardised", model.features().size());
  return line("net         ", shape_of(network), ", ", network.parameter_count(), " parameters") +
         line("activation  ", name_of(activation_names, network.activation)) +
         line("loss        ", name_of(loss_names, network.loss)) + line("input       ", inputs) +
         (framing ? line("framing     ", name_of(framing_names, framing->kind), ", ", framing->height, 'x',
                         framing->width)
                  : "") +
         line("classes     ", joined(model.class_names(), ", "));
}

}  // namespace

std::string shape_of(const Network& network) { return joined(network.widths, "-"); }

std::string data_label(std::string_view name) {
  return fmt::format("{}{}", name, name == "sample" ? " (the bundled digits, not the MNIST benchmark)" : "");
}

std::string to_text(const TrainResult& result) {
  std::string text;
  if (result.best) {
    text += line("trained      ", result.epochs, result.epochs == 1 ? " epoch in " : " epochs in ",
                 duration(result.train_seconds), " (", fixed(result.us_per_sample(), 2), " us a sample)");
    text +=
        line("best         epoch ", result.best->epoch, ", validation errors ",
             share_of(result.best->validation_errors, result.validation_count()),
             result.holdout.count > 0 ? fmt::format(" on the holdout, fold {}", result.holdout.fold) : "");
  }
  if (result.test) {
    text += line("test errors  ", share_of(result.test->errors, result.test->count), " on ",
                 data_label(result.test_data));
  }
  for (const OutsideKernel& one : result.kernels) {
    text +=
        line("kernel       ", one.kernel.descriptor().name, ", launched ", one.kernel.launches(), " times");
  }
  text += line("wall time    ", duration(result.wall_seconds));
  text += line("model        ", result.model);
  return result.signal == 0 ? text : text + how_to_resume(result.folder);
}

std::string to_text(const MembersResult& result) {
  if (!result.summary)
    return line("not finished: ", joined(result.missing, ", ")) + how_to_resume(result.folder);
  const MembersSummary& summary = *result.summary;
  const auto row = [](const std::string& title, const auto&... rest) {
    return line(fmt::format("{:13}", title), rest...);
  };
  std::string text = line("errors on ", split_of(summary.split, summary.data), ":");
  for (const MemberResult& member : summary.members) {
    const Recipe& recipe = member.recipe;
    text += row(member.folder, share_of(member.errors, member.count), "  ", recipe.name, ", seed ",
                recipe.seed, recipe.holdout.count > 0 ? fmt::format(", fold {}", recipe.holdout.fold) : "",
                member.best ? fmt::format(", best epoch {}", member.best->epoch) : "");
  }
  const auto percent = [](double rate) { return fixed(100 * rate, 3) + "%"; };
  if (summary.count()) {
    text += row("mean", fixed(summary.mean(), 1), " (", percent(summary.error_rate()), ")");
    text += row("range", summary.lowest(), " to ", summary.highest());
  } else {  // errors in folds of different sizes cannot be compared
    const auto [lowest, highest] = summary.rate_range();
    text += row("mean", percent(summary.error_rate()), " of all the held-out samples");
    text += row("range", percent(lowest), " to ", percent(highest));
  }
  text += row("committee", summary.committee ? share_of(*summary.committee, summary.members.front().count)
                                             : "not scored, since the members hold out different samples");
  return text + row("folder", result.folder);
}

std::string to_text(const EvalResult& result) {
  constexpr std::size_t max_readable_classes = 30;
  const Evaluation& counts = result.evaluation;
  std::string summary =
      line("errors  ", share_of(counts.errors, counts.count), " on ", split_of(result.split, result.data),
           result.models.size() > 1 ? fmt::format(", by a committee of {}", result.models.size()) : "",
           result.average > 0 ? fmt::format(", averaged over {}{}", result.average,
                                            result.average == 1 ? " deformation" : " deformations")
                              : "");
  summary += line("the second guess is right for ", counts.errors - counts.top_two_errors,
                  " of those, which leaves ", share_of(counts.top_two_errors, counts.count));
  return summary + (result.class_names.size() <= max_readable_classes ? confusion_table(result) : "");
}

std::string to_text(const PredictResult& result) {
  constexpr std::size_t widest_column = 60;
  std::size_t width = 0;
  for (const Prediction& prediction : result.predictions)
    width = std::max(width, source_of(prediction).size());
  const auto spell = [&](const Guess& guess) {
    return fmt::format("{} ({}%)", result.class_names[guess.label], fixed(100.0 * guess.confidence, 1));
  };
  std::string text;
  for (const Prediction& prediction : result.predictions) {
    std::string verdict = prediction.error.empty() ? "blank" : "unreadable";
    if (const auto& guesses = prediction.guesses) {
      verdict =
          spell(guesses->front()) + (guesses->back().label < 0 ? "" : "  second " + spell(guesses->back()));
    }
    text += line(fmt::format("{:{}}  ", source_of(prediction), std::min(width, widest_column)), verdict);
  }
  return text;
}

std::string to_csv(const PredictResult& result) {
  const std::vector<Prediction>& all = result.predictions;
  const bool one_table = std::ranges::all_of(
      all, [&](const Prediction& one) { return one.row > 0 && one.file == all.front().file; });
  const bool own_ids = one_table && !result.ids.values.empty();
  std::string text =
      (own_ids && !result.ids.name.empty() ? csv_cell(result.ids.name) : "ImageId") + ",Label\n";
  for (const Prediction& one : all) {
    const std::string place = one_table ? std::to_string(one.row) : source_of(one);
    text += csv_cell(own_ids ? result.ids.values.at(one.row - 1) : place) + ',';
    text += (one.guesses ? csv_cell(result.class_names[one.guesses->front().label]) : "") + '\n';
  }
  return text;
}

std::string to_text(const ReportResult& result) { return line("wrote ", result.file); }

std::string to_text(const InspectResult& result) {
  return std::visit([](const auto& subject) { return describe(subject); }, result);
}

std::string to_text(const DeformResult& result) {
  return line("wrote ", result.file, ": ", result.rows, " images, each as it is and then in ",
              result.columns - 1, " epochs");
}

}  // namespace perceptile::app
