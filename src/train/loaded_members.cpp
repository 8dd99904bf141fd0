#include "train/loaded_members.hpp"

#include <numeric>
#include <utility>

#include "train/evaluation.hpp"

namespace perceptile {
namespace {

/// About two thirds of the paper's deformation. One angle serves all classes, since the label is what is
/// being sought. At twice this strength, averaging harms nets that have trained only briefly, and some that
/// have trained long.
constexpr Deformation mild_deformation{.alpha = {12, 12.5F}, .gamma = {5, 6}, .angle = 4, .narrow_angle = 4};

constexpr double kept_bytes = 2e9;

/// Roughly: the copies of its weights, and its inputs and activations.
double bytes_to_score(const Model& model) {
  const Network& network = model.network();
  return 12.0 * static_cast<double>(network.parameter_count()) +
         5e4 * std::accumulate(network.widths.begin(), network.widths.end(), 0.0);
}

}  // namespace

LoadedMembers::LoadedMembers(const Committee& committee, Device device, const Averaging& averaging)
    : committee_(committee),
      device_(std::move(device)),
      settings_(device_.cuda_index(), device_.threads(), averaging.seed, committee.precision()) {
  Committee::Cache& cache = *committee.cache_;
  const std::scoped_lock lock(cache.mutex);
  if (cache.settings == settings_) kept_.swap(cache.nets);
  cache.nets.clear();
}

LoadedMembers::~LoadedMembers() {
  Committee::Cache& cache = *committee_.cache_;
  const std::scoped_lock lock(cache.mutex);
  cache.settings = settings_;
  cache.nets.swap(kept_);
}

Backend& LoadedMembers::backend(std::size_t member) {
  if (member < kept_.size()) return kept_[member].backend();
  const std::vector<Model>& members = committee_.members();
  Recipe recipe;
  recipe.deformation = mild_deformation;
  recipe.seed = std::get<2>(settings_);
  recipe.loss = members[member].network().loss;
  recipe.precision = committee_.precision();
  recipe.batch = 2;  // nothing is trained, but `auto` then takes the engine that has this precision
  passing_.reset();
  DeviceNet net(recipe, without_kernels(device_), members[member]);
  double bytes = 0;
  for (std::size_t earlier = 0; earlier <= member; ++earlier) bytes += bytes_to_score(members[earlier]);
  const bool keeps = member == kept_.size() && (member == 0 || bytes <= kept_bytes);
  return (keeps ? kept_.emplace_back(std::move(net)) : passing_.emplace(std::move(net))).backend();
}

}  // namespace perceptile
