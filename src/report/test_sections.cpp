#include "report/test_sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <utility>

#include "model/samples.hpp"
#include "perceptile/error.hpp"

namespace perceptile::report {
namespace {

/// How often each pair of a label and a guess occurs.
using Confusions = std::map<std::pair<int, int>, std::size_t>;

/// The style sheet gives long names more room.
std::string_view length_class(const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [](const std::string& name) { return name.size() > 2; }) ? " long" : "";
}

Html confusion_matrix(const std::vector<std::string>& names, Confusions counts) {
  std::size_t worst = 1;
  for (const auto& [pair, count] : counts) worst = std::max(worst, pair.first == pair.second ? 0 : count);

  Html html;
  html << "<p>A row for each label, a column for each guess.</p><div class='scroll'><table class='confusion"
       << length_class(names) << "'><tr><td></td>";
  for (const std::string& name : names) html << "<th scope='col'><span>" << name << "</span></th>";
  html << "</tr>\n";
  for (int label = 0; label < std::ssize(names); ++label) {
    html << "<tr><th scope='row'>" << names[label] << "</th>";
    for (int guess = 0; guess < std::ssize(names); ++guess) {
      const std::size_t count = counts[{label, guess}];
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

Html commonest_confusions(const std::vector<std::string>& names, const Confusions& counts) {
  constexpr std::size_t max_pairs = 50;
  std::vector<std::pair<std::pair<int, int>, std::size_t>> pairs(counts.begin(), counts.end());
  std::erase_if(pairs, [](const auto& entry) { return entry.first.first == entry.first.second; });
  std::ranges::stable_sort(pairs, std::greater{}, [](const auto& entry) { return entry.second; });
  pairs.resize(std::min(pairs.size(), max_pairs));

  Html html;
  html << "<p>" << names.size() << " classes are too many for a matrix. These are its " << pairs.size()
       << " largest entries off the diagonal.</p><div class='scroll'><table class='list'>"
       << "<tr><th>Label</th><th>Guess</th><th>Count</th></tr>\n";
  for (const auto& [pair, count] : pairs) {
    html << "<tr><td>" << names[pair.first] << "</td><td>" << names[pair.second] << "</td><td>" << count
         << "</td></tr>\n";
  }
  return html << "</table></div>";
}

}  // namespace

Scored score(const Model& model, const Dataset& data, const Split& split) {
  std::map<std::string_view, int> model_label;
  for (int k = 0; k < model.network().classes(); ++k) model_label.emplace(model.class_names()[k], k);
  Scored scored;
  for (const std::int32_t label : split.labels) {
    const auto match = model_label.find(data.class_names[label]);
    if (match == model_label.end()) {
      throw Error(fmt::format("the data has the class '{}', which the model lacks", data.class_names[label]));
    }
    scored.labels.push_back(match->second);
  }
  scored.guesses = Committee(model).guess(split, Device::cpu());
  for (std::size_t i = 0; i < split.count(); ++i) {
    if (scored.guesses[i][0].label != scored.labels[i]) scored.misread.push_back(i);
  }
  std::ranges::stable_sort(scored.misread, std::greater{},
                           [&](std::size_t i) { return scored.guesses[i][0].confidence; });
  return scored;
}

Html confusion_section(const Model& model, const Scored& scored) {
  constexpr std::size_t max_classes_in_a_matrix = 100;
  const std::vector<std::string>& names = model.class_names();
  Confusions counts;
  for (std::size_t i = 0; i < scored.labels.size(); ++i)
    ++counts[{scored.labels[i], scored.guesses[i][0].label}];
  return Html() << "<section id='confusion'><h2>Confusion matrix</h2>"
                << (names.size() <= max_classes_in_a_matrix ? confusion_matrix(names, counts)
                                                            : commonest_confusions(names, counts))
                << "</section>\n";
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

}  // namespace perceptile::report
