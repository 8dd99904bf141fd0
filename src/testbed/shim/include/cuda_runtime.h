#include "perceptile_shim/prelude.h"
