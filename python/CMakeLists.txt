# Assembles the package in python/anygpu of the build folder, and installs it into a wheel.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/anygpu)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} anygpu/*.py anygpu/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC COPY_ON_ERROR)
endforeach()
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/anygpu ${package}/bin/anygpu SYMBOLIC RESULT ignored)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE anygpu_arrays)
target_link_options(_core PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
target_compile_definitions(_core PRIVATE ANYGPU_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
anygpu_set_warnings(_core)
anygpu_unite(_core ${sources})

list(TRANSFORM modules PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
nanobind_add_stub(stubs MODULE anygpu._core RECURSIVE OUTPUT_PATH ${package} OUTPUT ${package}/_core/__init__.pyi
                  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt
                  DEPENDS _core ${modules})

if(SKBUILD)
  install(TARGETS _core DESTINATION anygpu COMPONENT python)
  install(TARGETS anygpu DESTINATION anygpu/bin COMPONENT python)
  install(DIRECTORY ${package}/_core DESTINATION anygpu COMPONENT python)
endif()
