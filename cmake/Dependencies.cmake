# What the engine and its tests need: threads, the OpenCL headers, fmt and GoogleTest. The other
# folders find their own. A cross build makes what its target lacks from this machine's sources.

# anygpu_header_only(TARGET HEADER [FOLDER...]) makes a target of a header-only library. A cross build may
# borrow this machine's copy. It does so through a link to the header or its folder, because their
# neighbours are the headers of another system. FOLDER is one of those that it includes.
function(anygpu_header_only target header)
  find_path(${target}_PARENT ${header} PATHS /usr/include /usr/local/include
            CMAKE_FIND_ROOT_PATH_BOTH REQUIRED)
  set(parent ${${target}_PARENT})
  if(CMAKE_CROSSCOMPILING)
    string(REGEX REPLACE "/.*" "" name ${header})
    set(parent ${PROJECT_BINARY_DIR}/borrowed)
    file(MAKE_DIRECTORY ${parent})
    foreach(entry ${name} ${ARGN})
      file(CREATE_LINK ${${target}_PARENT}/${entry} ${parent}/${entry} SYMBOLIC)
    endforeach()
  endif()
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${parent})
endfunction()

# fmt's headers hold all its code. Compiling that once, and not in every file, halves the build.
function(anygpu_build_fmt)
  anygpu_header_only(fmt_headers fmt/format.h)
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
anygpu_header_only(anygpu_opencl_headers CL/cl.h)

if(CMAKE_CROSSCOMPILING)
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
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    add_compile_options(-Wa,-mbig-obj)
  else()
    # For src/os/utf8_paths_windows.cpp.
    add_compile_definitions(__char_to_wide=anygpu_to_wide __wide_to_char=anygpu_to_utf8)
  endif()
endif()
