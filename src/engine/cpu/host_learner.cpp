#include "engine/cpu/host_learner.hpp"

#include "reference/optimizer.hpp"

namespace perceptile::cpu {
namespace {

/// Calls `visit(flat, padded)` for each layer's weights, and for its biases.
void for_each_part(const Network& net, float* flat, const Layers& layers, auto visit) {
  for (int layer = 0; layer < net.layers(); ++layer) {
    const Index inputs = net.inputs(layer);
    const Index units = net.outputs(layer);
    visit(View{flat + net.weight_offset(layer), units, inputs, inputs}, layers[layer].corner(units, inputs));
    visit(View{flat + net.bias_offset(layer), units, 1, 1}, layers[layer].with_columns({inputs, inputs + 1}));
  }
}

}  // namespace

Layers zero_layers(const Network& net) {
  Layers layers;
  layers.reserve(net.layers());
  for (int layer = 0; layer < net.layers(); ++layer)
    layers.emplace_back(net.outputs(layer), Index{net.inputs(layer)} + 1);
  return layers;
}

Layers to_layers(const Network& net, const float* flat) {
  Layers layers = zero_layers(net);
  for_each_part(net, const_cast<float*>(flat), layers,
                [](View from, View to) { copy(from, to); });  // only read
  return layers;
}

void to_flat(const Network& net, const Layers& layers, float* flat) {
  for_each_part(net, flat, layers, [](View to, View from) { copy(from, to); });
}

void HostLearner::load(FlatWeights flat) {
  weights_.clear();  // so that the old and the new need not fit together
  moments_.clear();
  weights_ = to_layers(net_, flat.parameters);
  const int moments = flat.moments != nullptr ? reference::moment_count(recipe_.optimizer) : 0;
  for (int i = 0; i < moments; ++i)
    moments_.push_back(to_layers(net_, flat.moments + i * net_.parameter_count()));
}

void HostLearner::store(FlatWeights flat) {
  to_flat(net_, weights_, flat.parameters);
  for (std::size_t i = 0; i < moments_.size(); ++i)
    to_flat(net_, moments_[i], flat.moments + i * net_.parameter_count());
}

Pass& HostLearner::pass_for(Index rows) {
  if (!pass_ || pass_->capacity() < rows) pass_.emplace(net_, recipe_.label_smoothing, rows, team_);
  return *pass_;
}

void HostLearner::score(const Batch& batch) {
  const Index chunk = std::min(chunk_rows(net_), batch.rows);
  Pass& pass = pass_for(chunk);
  const SerialBlas serial;
  for (Index first = 0; first < batch.rows; first += chunk) {
    const Interval rows{0, std::min(chunk, batch.rows - first)};
    pass.bind(batch.slice(first, rows.size()));
    team_.run([&](const Worker& worker) {
      pass.forward(worker, weights_, rows);
      pass.loss(worker, rows);
    });
    pass.write_scores(rows);
  }
}

}  // namespace perceptile::cpu
