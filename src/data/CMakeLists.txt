target_sources(perceptile_core PRIVATE
  array.cpp content.cpp dataset.cpp encoding.cpp group_file.cpp idx.cpp label_file.cpp labels.cpp npy.cpp pixels.cpp
  splits.cpp table/group_column.cpp table/label_column.cpp table/layout.cpp table/number.cpp table/row_ids.cpp
  table/rows.cpp table/samples.cpp table/shape.cpp table/stray_rows.cpp table/table.cpp)

option(PERCEPTILE_IO "Build perceptile::io, which needs libcurl, OpenSSL, minizip and stb, even without the programs" OFF)
if(PERCEPTILE_IO OR PERCEPTILE_APPS OR PERCEPTILE_TESTS)
  add_subdirectory(io)
  add_subdirectory(pictures)
endif()
