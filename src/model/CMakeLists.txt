perceptile_add_folder(PART_OF core
  SOURCES array.cpp array_samples.cpp content.cpp dataset.cpp features.cpp idx.cpp model.cpp model_file.cpp
    pipeline_json.cpp pixels.cpp preparation.cpp safetensors.cpp samples.cpp sniff.cpp
  USES reference util
  LINKS ${PERCEPTILE_JSON} ZLIB::ZLIB)
