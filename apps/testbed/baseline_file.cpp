// The file of `suite --save` and `--baseline`.
#include <nlohmann/json.hpp>

#include "reports.hpp"
#include "util/files.hpp"

namespace perceptile::testbed {

void save_baseline(const std::filesystem::path& file, const Baseline& baseline) {
  using Document = nlohmann::ordered_json;
  Document json{{"format", "perceptile-baseline"},
                {"format_version", Baseline::format_version},
                {"card", baseline.card}};
  for (const auto& [name, kernel] : baseline.kernels) {
    Document& entry = json["kernels"][name] = {
        {"passed", kernel.passed}, {"peer", kernel.peer}, {"cases", Document::object()}};
    for (const auto& [case_name, ratio] : kernel.ratios)
      entry["cases"][case_name] = {{"ratio", ratio.value}, {"low", ratio.low}, {"high", ratio.high}};
  }
  write_atomically(file, json.dump(2, ' ', false, Document::error_handler_t::replace) + "\n");
}

Baseline load_baseline(const std::filesystem::path& file) {
  const std::string text = read_file(file);
  return naming(file.string(), [&] {
    try {
      const auto json = nlohmann::ordered_json::parse(text);
      if (json.at("format") != "perceptile-baseline") throw Error("it is not a baseline");
      if (json.at("format_version") != Baseline::format_version)
        throw Error("its format_version is " + json.at("format_version").dump() +
                    ", and this program reads 1");
      Baseline baseline{json.at("card"), {}};
      for (const auto& [name, entry] : json.at("kernels").items()) {
        Baseline::Kernel& kernel = baseline.kernels[name] = {entry.at("passed"), entry.at("peer"), {}};
        for (const auto& [case_name, own] : entry.at("cases").items()) {
          const Interval ratio = kernel.ratios[case_name] = {own.at("ratio"), own.at("low"), own.at("high")};
          if (ratio.low <= 0 || ratio.low > ratio.value || ratio.value > ratio.high)
            throw Error("the interval of '" + case_name + "' is not positive and in order");
        }
      }
      return baseline;
    } catch (const nlohmann::json::exception& error) {
      throw Error(std::string("it is not a baseline: ") + error.what());
    }
  });
}

}  // namespace perceptile::testbed
