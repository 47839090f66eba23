# Assembles the package in python/anygpu of the build folder, and installs it into a wheel.
if(ANYGPU_TARGET_PYTHON)
  include(${PROJECT_SOURCE_DIR}/cmake/CrossPython.cmake)
else()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

set(package ${CMAKE_CURRENT_BINARY_DIR}/anygpu)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} anygpu/*.py anygpu/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC COPY_ON_ERROR)
endforeach()
file(MAKE_DIRECTORY ${package}/bin)
set(program anygpu${CMAKE_EXECUTABLE_SUFFIX})
file(CREATE_LINK ${PROJECT_BINARY_DIR}/${program} ${package}/bin/${program} SYMBOLIC RESULT ignored)

# extension_module(NAME LIBRARY SOURCE...)
function(extension_module name library)
  # In a release each module has its own C++ library, so no exception may pass from one to another.
  nanobind_add_module(${name} STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN anygpu${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ${library})
  if(NOT ANYGPU_TARGET_PYTHON)  # there, every symbol is hidden from the start
    target_link_options(${name} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
  endif()
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  anygpu_set_warnings(${name})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp bindings/torch/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(pycaffe|summary)\\.cpp$")
extension_module(_core anygpu_arrays ${sources})
target_compile_definitions(_core PRIVATE ANYGPU_VERSION="${PROJECT_VERSION}")
anygpu_unite(_core ${sources})
extension_module(_summary anygpu_summary bindings/summary.cpp)
extension_module(_pycaffe anygpu_caffe bindings/pycaffe.cpp)
if(TARGET nanobind-static-abi3)
  # nanobind 3.1 counts on Python.h for this, which leaves it out of the stable ABI.
  target_compile_options(nanobind-static-abi3 PUBLIC "SHELL:-include cstdio")
endif()

# The descriptors from which _messages.py makes its classes.
anygpu_find_protobuf()
set(schema ${CMAKE_CURRENT_SOURCE_DIR}/anygpu/tf1/messages.proto)
file(GLOB formats anygpu/tf1/_formats/*.proto)
add_custom_command(OUTPUT ${package}/messages.binpb
                   COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR}/src -I${CMAKE_CURRENT_SOURCE_DIR}
                           --include_imports --descriptor_set_out=${package}/messages.binpb ${schema}
                   DEPENDS ${schema} ${formats} ${PROJECT_SOURCE_DIR}/src/summary/event.proto VERBATIM)
target_sources(_summary PRIVATE ${package}/messages.binpb)
# Building _core then builds the whole package.
add_dependencies(_core _pycaffe _summary)

list(TRANSFORM modules PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
nanobind_add_stub(stubs MODULE anygpu._core RECURSIVE OUTPUT_PATH ${package} OUTPUT ${package}/_core/__init__.pyi
                  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt
                  DEPENDS _core ${modules})
nanobind_add_stub(summary_stub MODULE anygpu._summary OUTPUT ${package}/_summary.pyi
                  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS _core _summary)
nanobind_add_stub(pycaffe_stub MODULE anygpu._pycaffe OUTPUT ${package}/_pycaffe.pyi
                  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS _core _pycaffe)
add_dependencies(stubs pycaffe_stub summary_stub)

if(SKBUILD OR ANYGPU_TARGET_PYTHON)
  install(TARGETS _core _pycaffe _summary DESTINATION anygpu COMPONENT python)
  install(TARGETS anygpu DESTINATION anygpu/bin COMPONENT python)
  install(FILES ${package}/messages.binpb DESTINATION anygpu COMPONENT python)
endif()
if(SKBUILD)
  install(FILES ${package}/_pycaffe.pyi ${package}/_summary.pyi DESTINATION anygpu COMPONENT python)
  install(DIRECTORY ${package}/_core DESTINATION anygpu COMPONENT python)
endif()
