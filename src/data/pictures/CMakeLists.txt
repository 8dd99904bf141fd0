target_sources(perceptile_io PRIVATE decode.cpp orientation.cpp transparency.cpp)
