cmake_minimum_required(VERSION 3.21)
project(anygpu VERSION 0.1.0 LANGUAGES CXX)

option(ANYGPU_BUILD_TESTS "Build the tests and benchmarks" ON)
option(ANYGPU_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

include(cmake/Targets.cmake)

# In dependency order: a folder uses only those before it.
foreach(folder support os graph ops autodiff compiler device opencl runtime data caffe cli)
  add_subdirectory(src/${folder})
endforeach()

if(ANYGPU_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
