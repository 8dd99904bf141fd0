// The files of data/sample, compiled in so that a program needs nothing beside it.
#pragma once

#include "model/content.hpp"

namespace perceptile::sample {

Content train_images();
Content train_labels();
Content test_images();
Content test_labels();

}  // namespace perceptile::sample
