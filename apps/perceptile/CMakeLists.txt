add_executable(perceptile
    deform.cpp eval.cpp inputs.cpp inspect.cpp json_output.cpp main.cpp members.cpp members_summary.cpp
    output_file.cpp outside_kernels.cpp picture_files.cpp predict.cpp progress_display.cpp report.cpp
    run_record.cpp text_output.cpp train.cpp train_recipe.cpp voters.cpp)
perceptile_source_target(perceptile USES engine io model reference report run train util)
target_compile_definitions(perceptile PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perceptile PRIVATE perceptile_app_common perceptile_report perceptile::io)
target_compile_options(perceptile PRIVATE ${PERCEPTILE_LIGHT_SANITIZING})
perceptile_link_opencv_statically(perceptile)
