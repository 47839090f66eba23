function(anygpu_set_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
                         $<$<BOOL:${ANYGPU_WERROR}>:-Werror>)
endfunction()

# anygpu_unite(TARGET SOURCE...) compiles each folder of these as one file, so that the headers are
# parsed once. CMake leaves out the sources that have flags of their own.
function(anygpu_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ANYGPU_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# anygpu_library(NAME DEPENDENCY...) makes the target anygpu_NAME from this folder's sources.
# A subfolder with a CMakeLists.txt of its own is left out.
function(anygpu_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  file(GLOB subprojects */CMakeLists.txt)
  foreach(subproject IN LISTS subprojects)
    cmake_path(GET subproject PARENT_PATH folder)
    file(GLOB_RECURSE theirs ${folder}/*)
    list(REMOVE_ITEM sources ${theirs})
  endforeach()
  add_library(anygpu_${name} STATIC ${sources})
  set_target_properties(anygpu_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(anygpu_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(anygpu_${name} PUBLIC ${ARGN})
  # Otherwise position-independent code would cost the inlining within each file.
  target_compile_options(anygpu_${name} PRIVATE $<$<PLATFORM_ID:Linux>:-fno-semantic-interposition>)
  anygpu_set_warnings(anygpu_${name})
  anygpu_unite(anygpu_${name} ${sources})
endfunction()

# Protobuf's own package knows about its dependency on Abseil. Older versions have no package.
function(anygpu_find_protobuf)
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf REQUIRED)
  endif()
endfunction()

# anygpu_schema(NAME FILE...) makes the target anygpu_NAME_schema from this folder's .proto files.
function(anygpu_schema name)
  anygpu_find_protobuf()
  set(folder ${PROJECT_BINARY_DIR}/generated)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE schemas)
  set(generated)
  foreach(schema IN LISTS ARGN)
    cmake_path(REMOVE_EXTENSION schema)
    list(APPEND generated ${folder}/${name}/${schema}.pb.cc ${folder}/${name}/${schema}.pb.h)
  endforeach()

  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${generated}
    COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR}/src --cpp_out=${folder} ${schemas}
    DEPENDS ${schemas}
    COMMENT "Generating the ${name} schema"
    VERBATIM)

  add_library(anygpu_${name}_schema STATIC ${generated})
  target_include_directories(anygpu_${name}_schema SYSTEM PUBLIC ${folder})
  target_link_libraries(anygpu_${name}_schema PUBLIC protobuf::libprotobuf)
  # Reading a model takes no time, and optimising this code does.
  target_compile_options(anygpu_${name}_schema PRIVATE -O1)
endfunction()
