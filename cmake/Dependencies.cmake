# What the engine and its tests need: threads, the OpenCL headers, fmt and GoogleTest. The other
# folders find their own. A cross build makes what its target lacks from this machine's sources.

# Makes a target of one folder of headers, such as /usr/include/CL. It is reached through a link,
# because its neighbours may be the headers of another system.
function(anygpu_header_folder target folder header)
  find_path(${target}_PARENT ${folder}/${header} PATHS /usr/include /usr/local/include
            CMAKE_FIND_ROOT_PATH_BOTH REQUIRED)
  set(links ${PROJECT_BINARY_DIR}/borrowed)
  file(MAKE_DIRECTORY ${links})
  file(CREATE_LINK ${${target}_PARENT}/${folder} ${links}/${folder} SYMBOLIC)
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${links})
endfunction()

# fmt's headers hold all its code. Compiling that once, and not in every file, halves the build.
function(anygpu_build_fmt)
  anygpu_header_folder(fmt_headers fmt format.h)
  file(CONFIGURE OUTPUT fmt.cpp CONTENT "#include <fmt/format.h>\n")
  add_library(fmt STATIC ${PROJECT_BINARY_DIR}/fmt.cpp)
  target_compile_definitions(fmt PRIVATE FMT_HEADER_ONLY)
  target_compile_options(fmt PRIVATE -fkeep-inline-functions -fno-inline)
  target_link_libraries(fmt PUBLIC fmt_headers)
  add_library(fmt::fmt ALIAS fmt)
endfunction()

function(anygpu_build_googletest)
  set(ANYGPU_GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's source, for cross builds")
  set(source ${ANYGPU_GOOGLETEST_SOURCE}/googletest)
  add_library(gtest STATIC ${source}/src/gtest-all.cc ${source}/src/gtest_main.cc)
  target_include_directories(gtest SYSTEM PUBLIC ${source}/include PRIVATE ${source})
  target_compile_options(gtest PRIVATE -O0)
  target_link_libraries(gtest PUBLIC Threads::Threads)
  add_library(GTest::gtest ALIAS gtest)
  add_library(GTest::gtest_main ALIAS gtest)
endfunction()

find_package(Threads REQUIRED)

if(CMAKE_CROSSCOMPILING)
  anygpu_header_folder(anygpu_opencl_headers CL cl.h)
  find_package(fmt QUIET)
  if(NOT fmt_FOUND AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    anygpu_build_fmt()
  endif()
  if(ANYGPU_BUILD_TESTS)
    find_package(GTest QUIET)
    if(NOT GTest_FOUND)
      anygpu_build_googletest()
    endif()
  endif()
else()
  find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
  add_library(anygpu_opencl_headers INTERFACE)
  target_include_directories(anygpu_opencl_headers SYSTEM INTERFACE ${OPENCL_INCLUDE_DIR})
endif()

if(NOT TARGET fmt::fmt)
  find_package(fmt REQUIRED)
endif()
if(ANYGPU_BUILD_TESTS AND NOT TARGET GTest::gtest_main)
  find_package(GTest REQUIRED)
endif()

if(MINGW)
  # As deep a stack as other systems give, and room for the sections that templates make.
  add_link_options(LINKER:--stack,8388608)
  add_compile_options(-Wa,-mbig-obj)
endif()
