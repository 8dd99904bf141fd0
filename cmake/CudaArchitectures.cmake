# Decides which GPUs the kernels are compiled for.

# Sets `result` to what the user or a parent project asked for, which may be nothing.
function(perceptile_requested_architectures result)
  set(requested "${CMAKE_CUDA_ARCHITECTURES}")
  # Where a parent enables CUDA and chooses nothing, CMake caches nvcc's default under this description. That is 75
  # from CUDA 13 on, and before that an architecture that is too old in any case.
  get_property(description CACHE CMAKE_CUDA_ARCHITECTURES PROPERTY HELPSTRING)
  if(NOT PROJECT_IS_TOP_LEVEL AND description STREQUAL "CUDA architectures" AND requested STREQUAL "75")
    set(requested "")
  endif()
  if(requested STREQUAL "")
    set(requested "$ENV{CUDAARCHS}")
  endif()
  set(${result} "${requested}" PARENT_SCOPE)
endfunction()

# Sets `result` to a list that gives machine code to each card among `known`, since PTX fails on a driver that is older
# than the toolkit. Machine code also serves the later cards of its major version, except Tegra's. 8.6 has twice the
# fp32 units of 8.0, and needs its own code to use them. The PTX for 80 serves cards that are newer than the toolkit.
function(perceptile_every_architecture result known)
  set(tegra 87 88 101 110 121)
  set(architectures "")
  foreach(number IN LISTS known)
    if(number IN_LIST tegra)
      if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
        list(APPEND architectures ${number}-real)
      endif()
    elseif(number EQUAL 80)
      list(APPEND architectures 80)
    elseif(number MATCHES "^(75|86|.*0)$" AND number GREATER_EQUAL 75)
      list(APPEND architectures ${number}-real)
    endif()
  endforeach()
  set(${result} ${architectures} PARENT_SCOPE)
endfunction()

# Sets `result` to the architectures that serve the cards of `requested` best, with the CUDA compiler in use.
function(perceptile_fit_architectures result requested)
  if(NOT requested AND NOT requested STREQUAL "")  # OFF: the project passes its own flags to nvcc
    set(${result} ${requested} PARENT_SCOPE)
    return()
  endif()
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" known "${listing}")
  list(SORT known COMPARE NATURAL)

  if(requested STREQUAL "native")
    string(REGEX MATCHALL "[0-9]+-real" requested "${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
  elseif(requested MATCHES "^all(-major)?$")
    set(requested "")
  endif()
  set(architectures "")
  foreach(architecture IN LISTS requested)
    if(NOT architecture MATCHES "^([0-9]+)[af]?(-real|-virtual)?$")
      message(FATAL_ERROR "'${architecture}' is not a CUDA architecture. Write the likes of 86 or \"80;90a-real\".")
    elseif(CMAKE_MATCH_1 LESS 75)
      message(NOTICE "Perceptile needs compute capability 7.5, so it leaves out the architecture ${architecture}.")
    elseif(CMAKE_MATCH_1 IN_LIST known)
      list(APPEND architectures ${architecture})
    elseif(CMAKE_MATCH_1 GREATER 80)
      message(NOTICE "This CUDA toolkit does not know the architecture ${architecture}, so Perceptile gives it PTX.")
      list(APPEND architectures 80-virtual)
    else()
      message(FATAL_ERROR "There is no CUDA architecture ${architecture}.")
    endif()
  endforeach()
  if(NOT architectures)
    perceptile_every_architecture(architectures "${known}")
  endif()

  # Hopper's wgmma needs 90a, whose PTX serves no later card.
  list(TRANSFORM architectures REPLACE "^90$" "90-real;90-virtual")
  set(architectures ${architectures})
  list(TRANSFORM architectures REPLACE "^90-real$" 90a-real)
  list(REMOVE_DUPLICATES architectures)
  set(${result} ${architectures} PARENT_SCOPE)
endfunction()
