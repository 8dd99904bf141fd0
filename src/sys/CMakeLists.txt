find_package(CURL 7.85 REQUIRED)

perceptile_add_folder(PART_OF io
  SOURCES chat.cpp chat_protocol.cpp http.cpp process.cpp shell.cpp
  USES util
  LINKS CURL::libcurl ${PERCEPTILE_JSON})
target_compile_definitions(perceptile_sys PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
