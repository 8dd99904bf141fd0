#include "perceptile_shim/groups.h"
