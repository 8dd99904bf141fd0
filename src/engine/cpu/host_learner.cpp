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

void to_layers(const Network& net, const float* flat, const Layers& layers) {
  for_each_part(net, const_cast<float*>(flat), layers,
                [](View from, View to) { copy(from, to); });  // only read
  // A run that diverged may have left NaN in the padding.
  for (const Matrix& layer : layers) {
    for (Index row = 0; row < layer.rows; ++row)
      std::fill(layer.row(row) + layer.columns, layer.row(row + 1), 0.0F);
  }
}

void to_flat(const Network& net, const Layers& layers, float* flat) {
  for_each_part(net, flat, layers, [](View to, View from) { copy(from, to); });
}

void HostLearner::load(FlatWeights flat) {
  if (weights_.empty()) {
    weights_ = zero_layers(net_);
    for (const Matrix& layer : weights_)
      dense_layers_.push_back({layer.data, layer.pitch, layer.data + layer.columns - 1, layer.pitch,
                               layer.columns - 1, layer.rows});
  }
  to_layers(net_, flat.parameters, weights_);
  const int moments = flat.moments != nullptr ? reference::moment_count(recipe_.optimizer) : 0;
  while (std::ssize(moments_) < moments) moments_.push_back(zero_layers(net_));
  for (int i = 0; i < moments; ++i) to_layers(net_, flat.moments + i * net_.parameter_count(), moments_[i]);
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

void HostLearner::run(const Team::Job& job) {
  const SerialBlas serial;
  team_.run(job);
}

Deltas HostLearner::deltas(Index rows) {
  const View last = pass_for(rows).delta(net_.layers() - 1, {0, rows});
  return {{last.data, rows, last.columns, last.pitch}};
}

void HostLearner::forward(const Batch& batch) {
  Pass& pass = pass_for(batch.rows);
  pass.bind(batch);
  run([&](const Worker& worker) {
    pass.forward(worker, weights_, {0, batch.rows});
    pass.write_scores(worker, {0, batch.rows});
  });
}

void HostLearner::backward(const Batch& batch) {
  const Pass& pass = pass_for(batch.rows);
  run([&](const Worker& worker) { pass.backward(worker, weights_, {0, batch.rows}); });
}

void HostLearner::input_gradient(const Batch& batch, MatrixView dx) {
  const View deltas = pass_for(batch.rows).delta(0, {0, batch.rows});
  const View result{static_cast<float*>(dx.data), dx.rows, dx.columns, dx.stride};
  run([&](const Worker& worker) {
    worker.for_shares([&](int share) {
      const Tile tile = tile_of(result.rows, result.columns, share, team_.shares());
      multiply_tile(tile, 1, plain(deltas), plain(weights_[0]), 0, tile.of(result));
    });
  });
}

void HostLearner::gradient(const Batch& batch, float factor, float* flat) {
  const Pass& pass = pass_for(batch.rows);
  run([&](const Worker& worker) {
    worker.for_shares([&](int share) {
      for (int layer = 0; layer < net_.layers(); ++layer) {
        const Index inputs = net_.inputs(layer);
        const Index units = net_.outputs(layer);
        const Tile tile = tile_of(units, inputs, share, team_.shares());
        pass.add_gradient(layer, {0, batch.rows}, tile, factor, 0,
                          tile.of({flat + net_.weight_offset(layer), units, inputs, inputs}));
        const Interval some = part_of(units, share, team_.shares());
        pass.add_gradient(layer, {0, batch.rows}, {some, {inputs, inputs + 1}}, factor, 0,
                          View{flat + net_.bias_offset(layer), units, 1, 1}.with_rows(some));
      }
    });
  });
}

void HostLearner::update(const Batch& batch, const reference::StepState* step) {
  if (step->open == 0) return;
  reserve_gradient(batch.rows);
  run([&](const Worker& worker) {
    apply_gradient(worker, {0, batch.rows}, step->constants, step->gradient_scale);
  });
}

void HostLearner::reserve_gradient(Index rows) {
  split_gradient_.reserve(rows);
  if (moments_.empty() || gradients_.rows > 0) return;
  Index floats = 0;
  for (const Matrix& layer : weights_) {
    for (int share = 0; share < team_.shares(); ++share) {
      const Tile tile = tile_of(layer.rows, layer.columns, share, team_.shares());
      floats = std::max(floats, tile.rows.size() * round_up(tile.columns.size(), line));
    }
  }
  gradients_ = Matrix(team_.shares(), floats);
}

void HostLearner::apply_gradient(const Worker& worker, Interval rows,
                                 const reference::StepConstants<float>& constants, float scale) const {
  split_gradient_.start(worker, pass_.value(), rows);
  worker.for_shares([&](int share) {
    for (int layer = 0; layer < net_.layers(); ++layer) apply_tile(rows, constants, scale, layer, share);
  });
  worker.sync();
}

void HostLearner::apply_tile(Interval rows, const reference::StepConstants<float>& step, float scale,
                             int layer, int share) const {
  const Pass& pass = pass_.value();
  const Tile tile = tile_of(weights_[layer].rows, weights_[layer].columns, share, team_.shares());
  const View weights = tile.of(weights_[layer]);
  if (moments_.empty()) {
    split_gradient_.add(pass, layer, rows, tile, -step.rate * scale, step.keep, weights);
    return;
  }

  if (weights.columns == 0) return;
  // A small strip stays in L2, but BLAS packs the inputs again for each, which costs more in a large batch.
  constexpr Index cached_floats = 1 << 17;
  const Index pitch = round_up(weights.columns, line);
  const auto strips =
      static_cast<int>(ceil_div(weights.rows, std::max(cached_floats / pitch, 4 * rows.size())));
  for (int number = 0; number < strips; ++number) {
    const Interval some = part_of(weights.rows, number, strips);
    const Tile strip{{tile.rows.begin + some.begin, tile.rows.begin + some.end}, tile.columns};
    const View gradient{gradients_.row(share), some.size(), weights.columns, pitch};
    split_gradient_.add(pass, layer, rows, strip, scale, 0, gradient);
    apply_strip(step, layer, strip, gradient);
  }
}

void HostLearner::apply_strip(const reference::StepConstants<float>& step, int layer, Tile strip,
                              View gradient) const {
  const View weights = strip.of(weights_[layer]);
  const View first = strip.of(moments_.front()[layer]);
  const View second = strip.of(moments_.back()[layer]);
  const auto for_each_parameter = [&](auto update_one) {
    vectorised(team_.instructions(), [=](auto /*lanes*/) {
      for (Index row = 0; row < weights.rows; ++row) {
#pragma omp simd
        for (Index i = 0; i < weights.columns; ++i) update_one(gradient.row(row)[i], row * weights.pitch + i);
      }
    });
  };
  if (recipe_.optimizer.kind == Optimizer::Kind::adamw) {
    for_each_parameter([=](float slope, Index i) {
      reference::adamw_step(step, slope, weights.data[i], first.data[i], second.data[i]);
    });
  } else {
    for_each_parameter(
        [=](float slope, Index i) { reference::momentum_step(step, slope, weights.data[i], first.data[i]); });
  }
}

}  // namespace perceptile::cpu
