#pragma once

#include "model/text.hpp"  // IWYU pragma: export
