// Each result, for people and for programs.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "commands.hpp"

namespace perceptile::app {

template <typename Items>
std::string joined(const Items& items, std::string_view separator) {
  std::string text;
  for (const auto& item : items) text += fmt::format("{}{}", &item == &*items.begin() ? "" : separator, item);
  return text;
}

/// As in "841-1000-500-10".
std::string shape_of(const Network& network);
/// A data set's name, with a warning if its figures could be taken for MNIST's.
std::string data_label(std::string_view name);

std::string to_text(const TrainResult& result);
std::string to_text(const MembersResult& result);
std::string to_text(const EvalResult& result);
std::string to_text(const PredictResult& result);
std::string to_text(const ReportResult& result);
std::string to_text(const InspectResult& result);
std::string to_text(const DeformResult& result);

std::string to_json(const TrainResult& result);
std::string to_json(const MembersSummary& summary);
std::string to_json(const MembersResult& result);
std::string to_json(const EvalResult& result);
std::string to_json(const PredictResult& result);
std::string to_json(const ReportResult& result);
std::string to_json(const InspectResult& result);
std::string to_json(const DeformResult& result);
std::string error_to_json(std::string_view message);

/// As Kaggle takes it: `ImageId,Label`.
std::string to_csv(const PredictResult& result);

}  // namespace perceptile::app
