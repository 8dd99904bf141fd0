#include "perceptile_shim/pipeline.h"
