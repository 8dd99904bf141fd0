if(NOT PERCEPTILE_HAS_CUDA)
  add_test(NAME "gpu: this build has no CUDA" COMMAND sh -c "exit 77")
  set_tests_properties("gpu: this build has no CUDA" PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
  return()
endif()

if(NOT TARGET perceptile_testbed)
  return()
endif()

perceptile_add_tests(gpu
  SOURCES batch_test.cpp engines_test.cpp fused_test.cpp inputs_test.cpp net_test.cpp operations_test.cpp
    output_layer_test.cpp outside_test.cpp packed_update_test.cpp products_test.cpp sharing_test.cpp
    sweep_products_test.cpp sweep_test.cpp
  LIBRARIES perceptile_testbed perceptile::io perceptile_examples CUDA::cudart_static)
perceptile_link_opencv_statically(test-gpu)
