target_sources(perceptile_core PRIVATE absent.cpp)
