perceptile_add_folder(PART_OF core
  SOURCES dataset.cpp features.cpp model.cpp model_file.cpp preparation.cpp safetensors.cpp samples.cpp sniff.cpp
  USES reference util
  LINKS ${PERCEPTILE_JSON})
