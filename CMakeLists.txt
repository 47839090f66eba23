cmake_minimum_required(VERSION 3.21)
project(anygpu VERSION 0.1.0 LANGUAGES CXX)

option(ANYGPU_BUILD_TESTS "Build the tests and benchmarks" ON)
option(ANYGPU_ENGINE_ONLY "Build only the engine, which needs only header-only libraries" OFF)
option(ANYGPU_PYTHON "Build the Python package, which needs nanobind" OFF)
option(ANYGPU_UNITY "Compile the sources of each folder together, which is several times faster" ON)
option(ANYGPU_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# In dependency order: a folder uses only those before it.
set(folders support os graph ops autodiff compiler device codegen tuner backends runtime
    distributed)
if(NOT ANYGPU_ENGINE_ONLY)
  list(APPEND folders linalg arrays doctor data summary distributed/mpi caffe cli)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(src/${folder})
endforeach()

if(ANYGPU_PYTHON)
  add_subdirectory(python)
endif()
if(NOT ANYGPU_ENGINE_ONLY AND NOT SKBUILD AND NOT ANYGPU_TARGET_PYTHON)
  include(cmake/Install.cmake)
endif()

if(ANYGPU_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(NOT ANYGPU_ENGINE_ONLY)
    add_subdirectory(bench)
  endif()
endif()
