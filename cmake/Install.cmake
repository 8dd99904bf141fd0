# What `cmake --install` and CPack deliver. Nothing installed holds the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

foreach(program perceptile perceptile-testbed perceptile-translate)
  if(TARGET ${program})
    install(TARGETS ${program})
  endif()
endforeach()
install(DIRECTORY include/perceptile TYPE INCLUDE)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/perceptile)
install(FILES CHANGELOG.md CONTRIBUTING.md LICENSE README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/perceptile)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/perceptile PATTERN __pycache__ EXCLUDE)
# The sample is compiled into perceptile::io, and its credit goes with it.
install(FILES data/sample/README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/perceptile/data/sample)

# Each library is exported by itself, so that a user of one needs nothing that only another links.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/perceptile)
if(TARGET perceptile_tile)
  set(kernel_headers ${CMAKE_INSTALL_INCLUDEDIR}/perceptile/kernels)
  install(DIRECTORY kernels/ DESTINATION ${kernel_headers} FILES_MATCHING PATTERN *.hpp PATTERN *.cuh)
  target_include_directories(perceptile_tile INTERFACE $<INSTALL_INTERFACE:${kernel_headers}>)
endif()
foreach(library c core io run tile)
  if(TARGET perceptile_${library})
    set_target_properties(perceptile_${library} PROPERTIES EXPORT_NAME ${library})
    install(TARGETS perceptile_${library} EXPORT perceptile-${library}
      INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(EXPORT perceptile-${library} NAMESPACE perceptile:: DESTINATION ${package_folder}/${library})
  endif()
endforeach()
if(TARGET perceptile_io)
  # The libraries that have no CMake package of their own.
  get_target_property(io_files perceptile_io LINK_LIBRARIES)
  list(FILTER io_files INCLUDE REGEX "^/")
endif()
configure_file(cmake/perceptile-config.cmake.in package/perceptile-config.cmake @ONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/perceptile-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/package/perceptile-config.cmake
  ${PROJECT_BINARY_DIR}/package/perceptile-config-version.cmake
  DESTINATION ${package_folder})

function(perceptile_install_pkg_config name description)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "REQUIRES" "LIBS")
  list(JOIN arg_LIBS " " libs)
  file(RELATIVE_PATH includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(CONFIGURE OUTPUT package/${name}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@includes@

Name: @name@
Description: @description@
Version: @PROJECT_VERSION@
Requires: @arg_REQUIRES@
Cflags: -I${includedir}
Libs: -L${libdir} @libs@
]])
  install(FILES ${PROJECT_BINARY_DIR}/package/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# The C++ libraries are static only, so all that they need is in Libs and none of it in Libs.private.
set(cuda_runtime "")
if(PERCEPTILE_HAS_CUDA)
  set(cuda_runtime -L${CUDAToolkit_LIBRARY_DIR} -lcudart_static -lrt)
endif()
perceptile_install_pkg_config(perceptile "Perceptile's C API" LIBS -lperceptile)
perceptile_install_pkg_config(perceptile-core "Perceptile's trainers and models, for C++20"
  LIBS -lperceptile_core ${cuda_runtime} -lfmt -lopenblas -lz -ldl -fopenmp -pthread)
perceptile_install_pkg_config(perceptile-run "Perceptile's checkpoints, run folders and members, for C++20"
  REQUIRES "perceptile-core = ${PROJECT_VERSION}" LIBS -lperceptile_run)
if(TARGET perceptile_io)
  perceptile_install_pkg_config(perceptile-io "Perceptile's readers of data sets and pictures, for C++20"
    REQUIRES "perceptile-core = ${PROJECT_VERSION}"
    LIBS -lperceptile_io -lcurl -lcrypto -lminizip -lutf8proc -lopencv_imgproc -lopencv_core)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_NAME perceptile)
  set(CPACK_PACKAGE_CONTACT "The Perceptile project")
  set(CPACK_PACKAGE_DESCRIPTION "The programs, the C and C++ libraries, their headers and the manual.")
  set(CPACK_PACKAGE_FILE_NAME perceptile-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # Only those who link the C++ libraries need these.
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libcurl4-openssl-dev | libcurl-dev, libfmt-dev, libminizip-dev, libopenblas-dev, libopencv-imgproc-dev, libssl-dev, libutf8proc-dev, zlib1g-dev")
  include(CPack)
endif()
