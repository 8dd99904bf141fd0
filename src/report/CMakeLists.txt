# Figures and the run report. Only the programs use it, so it is not installed.
perceptile_add_folder(
  SOURCES chart.cpp class_sections.cpp comparison.cpp curves.cpp html.cpp importance.cpp page.cpp
    regression_sections.cpp report.cpp saved_run.cpp sheet.cpp
  USES io model reference run train util)
target_include_directories(perceptile_report SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(perceptile_report PUBLIC perceptile::run perceptile::io)
target_compile_options(perceptile_report PRIVATE ${PERCEPTILE_LIGHT_SANITIZING})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS style.css)
file(READ style.css style)
file(CONFIGURE OUTPUT style.inc CONTENT "R\"css(@style@)css\"\n" @ONLY)
target_include_directories(perceptile_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
