perceptile_add_folder(PART_OF core
  SOURCES cgroup.cpp cores.cpp file_lock.cpp files.cpp memory.cpp
  LINKS fmt::fmt OpenMP::OpenMP_CXX ZLIB::ZLIB)
