target_sources(perceptile_core PRIVATE content.cpp dataset.cpp idx.cpp pixels.cpp splits.cpp)

option(PERCEPTILE_IO "Build perceptile::io, which needs libcurl and stb, even without the programs" OFF)
if(PERCEPTILE_IO OR PERCEPTILE_APPS OR PERCEPTILE_TESTS)
  add_subdirectory(io)
  add_subdirectory(pictures)
endif()
