perceptile_add_folder(PART_OF core
  SOURCES cgroup.cpp cores.cpp display.cpp file_lock.cpp files.cpp json_file.cpp memory.cpp source_text.cpp
  LINKS ${PERCEPTILE_JSON} fmt::fmt OpenMP::OpenMP_CXX ZLIB::ZLIB)
