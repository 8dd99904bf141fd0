#include "report/class_sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "model/samples.hpp"
#include "perceptile/committee.hpp"
#include "train/classes.hpp"

namespace perceptile::report {
namespace {

constexpr std::size_t max_listed_classes = 100;

/// A split as a model read it.
struct Scored {
  std::vector<std::int32_t> labels;  ///< in the model's classes
  std::vector<Guesses> guesses;
  std::vector<std::size_t> misread{};  ///< the most confident mistake first
};

/// The style sheet gives long names more room.
std::string_view length_class(const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [](const std::string& name) { return name.size() > 2; }) ? " long" : "";
}

Html confusion_matrix(const std::vector<std::string>& names, const Evaluation& evaluation) {
  std::int64_t worst = 1;
  for (std::size_t label = 0; label < names.size(); ++label) {
    for (std::size_t guess = 0; guess < names.size(); ++guess)
      worst = std::max(worst, label == guess ? 0 : evaluation.confusion[label][guess]);
  }

  Html html;
  html << "<p>A row for each label, a column for each guess.</p><div class='scroll'><table class='confusion"
       << length_class(names) << "'><tr><td></td>";
  for (const std::string& name : names) html << "<th scope='col'><span>" << name << "</span></th>";
  html << "</tr>\n";
  for (int label = 0; label < std::ssize(names); ++label) {
    html << "<tr><th scope='row'>" << names[label] << "</th>";
    for (int guess = 0; guess < std::ssize(names); ++guess) {
      const std::int64_t count = evaluation.confusion[label][guess];
      if (label == guess) {
        html << "<td class='right'>";
      } else if (count == 0) {
        html << "<td class='none'>";
      } else {
        html << "<td class='wrong' style='--share:" << std::round(100.0 * count / worst) / 100 << "'>";
      }
      html << count << "</td>";
    }
    html << "</tr>\n";
  }
  return html << "</table></div>";
}

Html commonest_confusions(const std::vector<std::string>& names, const Scored& scored) {
  constexpr std::size_t max_pairs = 50;
  std::map<std::pair<int, int>, std::size_t> counts;
  for (const std::size_t i : scored.misread) ++counts[{scored.labels[i], scored.guesses[i][0].label}];
  std::vector<std::pair<std::pair<int, int>, std::size_t>> pairs(counts.begin(), counts.end());
  std::ranges::stable_sort(pairs, std::greater{}, [](const auto& entry) { return entry.second; });
  pairs.resize(std::min(pairs.size(), max_pairs));

  Html rows;
  for (const auto& [pair, count] : pairs) rows << table_row(names[pair.first], names[pair.second], count);
  return Html() << "<p>" << names.size() << " classes are too many for a matrix. These are its "
                << pairs.size() << " largest entries off the diagonal.</p>"
                << list_table({"Label", "Guess", "Count"}, rows);
}

Scored score(const SavedRun& run) {
  Scored scored{.labels = labels_in(run.model.class_names(), *run.data, run.scored()),
                .guesses = Committee(run.model).guess(run.scored(), Device::cpu())};
  for (std::size_t i = 0; i < scored.labels.size(); ++i) {
    if (scored.guesses[i][0].label != scored.labels[i]) scored.misread.push_back(i);
  }
  std::ranges::stable_sort(scored.misread, std::greater{},
                           [&](std::size_t i) { return scored.guesses[i][0].confidence; });
  return scored;
}

Html recall_section(const std::vector<std::string>& names, const std::vector<ClassScore>& scores) {
  std::vector<std::size_t> listed(names.size());
  std::iota(listed.begin(), listed.end(), 0);
  Html html;
  html << "<section id='classes'><h2>Classes</h2>";
  if (listed.size() > max_listed_classes) {
    std::ranges::stable_sort(listed, {}, [&](std::size_t k) { return scores[k].recall().value_or(2); });
    listed.resize(max_listed_classes);
    html << "<p>The " << listed.size() << " of " << names.size() << " with the lowest recall.</p>";
  }
  Html rows;
  for (const std::size_t k : listed) {
    const ClassScore& score = scores[k];
    rows << table_row(names[k], score.count, percent(score.recall(), 1), percent(score.precision(), 1));
  }
  return html << list_table({"Class", "Samples", "Recall", "Precision"}, rows) << "</section>\n";
}

Html misread_section(const Model& model, const Split& split, const Scored& scored) {
  constexpr std::size_t max_shown = 20'000;  // about 20 MB, which a browser still opens
  const std::span shown = std::span(scored.misread).first(std::min(scored.misread.size(), max_shown));
  const std::vector<std::string>& names = model.class_names();
  const auto second_is_right = [&](std::size_t i) { return scored.guesses[i][1].label == scored.labels[i]; };

  Html html;
  html << "<section id='misread'><h2>Misread: " << scored.misread.size() << " of " << split.count()
       << "</h2>";
  if (shown.empty()) return html << "</section>\n";
  html << "<p>Each with its label, its index from 0, and the two best guesses; the most confident mistake "
          "first. "
       << "The second guess is right for " << std::ranges::count_if(scored.misread, second_is_right) << ".";
  if (shown.size() < scored.misread.size()) html << " Only the first " << shown.size() << " are shown.";
  html << "</p><div class='cards" << length_class(names) << "'>\n";

  const std::size_t area = model.network().inputs();
  const std::vector<float> images =
      split.is_table() ? std::vector<float>() : intensities_for(model, subset(split, shown));
  for (std::size_t place = 0; place < shown.size(); ++place) {
    const std::size_t i = shown[place];
    const std::string& label = names[scored.labels[i]];
    html << "<figure class='card'>";
    if (!images.empty()) {
      Sheet sheet(1, 1, model.input());
      sheet.draw(0, 0, std::span(images).subspan(place * area, area));
      html << image(sheet, label);
    }
    html << "<figcaption><div><b>" << label << "</b> <small>#" << i << "</small></div>";
    for (const Guess& guess : scored.guesses[i]) {
      html << "<div class='" << std::string_view(guess.label == scored.labels[i] ? "hit" : "miss")
           << "'><span>" << names[guess.label] << "</span> <small>" << percent(guess.confidence, 0)
           << "</small></div>";
    }
    html << "</figcaption></figure>\n";
  }
  return html << "</div></section>\n";
}

}  // namespace

Html class_sections(const SavedRun& run) {
  const std::vector<std::string>& names = run.model.class_names();
  const Scored scored = score(run);
  return Html() << "<div class='test'><section id='confusion'><h2>Confusion matrix</h2>"
                << (names.size() <= max_listed_classes ? confusion_matrix(names, *run.evaluation)
                                                       : commonest_confusions(names, scored))
                << "</section>\n"
                << recall_section(names, run.evaluation->classes)
                << misread_section(run.model, run.scored(), scored) << "</div>";
}

}  // namespace perceptile::report
