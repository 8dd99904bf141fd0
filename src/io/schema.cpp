#include "io/schema.hpp"

#include <cmath>

#include "io/encoding.hpp"
#include "model/features.hpp"

namespace perceptile {

Schema schema_of(const Model& model, bool new_head) {
  Schema schema{.table = model.input_kind() != InputKind::images,
                .height = model.input().height,
                .width = model.input().width,
                .features = model.features(),
                .format = model.format()};
  // The rows of a net of vectors have no known scale to be far from.
  if (model.input_kind() == InputKind::vectors)
    schema.features.assign(model.network().inputs(), {.name = "", .deviation = HUGE_VALF});
  if (new_head) return schema;
  schema.task = model.is_regression() ? Task::regress : Task::classify;
  (model.is_regression() ? schema.target_names : schema.class_names) = model.class_names();
  return schema;
}

Schema schema_of(const Samples& train, const Model* model) {
  const Split& split = train.split;
  Schema schema{.table = split.is_table(),
                .height = split.height,
                .width = split.width,
                .features = model != nullptr && !model->features().empty() ? model->features()
                                                                           : measure_features(split),
                .format = train.format,
                .task = train.labels ? Task::classify : Task::regress,
                .target_names = train.target_names};
  if (train.labels) {
    for (const auto& entry : train.labels->names()) schema.class_names.push_back(utf8_name(entry.first));
  }
  return schema;
}

}  // namespace perceptile
