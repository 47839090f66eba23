# With Debian's patches, glslang's own build needs SPIRV-Tools, whose optimizer anygpu does not use.
cmake_minimum_required(VERSION 3.21)
project(glslang LANGUAGES CXX)

set(source ${SOURCES}/glslang)
include(${source}/parse_version.cmake)
parse_version(${source}/CHANGES.md version)
foreach(part major minor patch flavor)
  string(TOUPPER ${part} name)
  set(${part} ${version_VERSION_${name}})
endforeach()
configure_file(${source}/build_info.h.tmpl glslang/build_info.h)

set(sources glslang/GenericCodeGen/*.cpp glslang/MachineIndependent/*.cpp
    glslang/MachineIndependent/preprocessor/*.cpp glslang/ResourceLimits/ResourceLimits.cpp
    SPIRV/GlslangToSpv.cpp SPIRV/InReadableOrder.cpp SPIRV/Logger.cpp SPIRV/SpvBuilder.cpp
    SPIRV/SpvPostProcess.cpp)
list(TRANSFORM sources PREPEND ${source}/)
file(GLOB sources ${sources})
add_library(glslang STATIC ${sources})
target_compile_features(glslang PRIVATE cxx_std_17)
target_compile_definitions(glslang PRIVATE ENABLE_SPIRV ENABLE_OPT=0)
target_compile_options(glslang PRIVATE -ffunction-sections -fdata-sections)
target_include_directories(glslang PRIVATE ${source} ${PROJECT_BINARY_DIR}
                           INTERFACE $<INSTALL_INTERFACE:include>)

# The names that glslang's own package has for these parts.
foreach(part SPIRV glslang-default-resource-limits)
  add_library(${part} INTERFACE)
  target_link_libraries(${part} INTERFACE glslang)
endforeach()
install(TARGETS glslang SPIRV glslang-default-resource-limits EXPORT glslang)
install(EXPORT glslang NAMESPACE glslang:: FILE glslang-config.cmake DESTINATION lib/cmake/glslang)
install(DIRECTORY ${source}/glslang/ ${source}/SPIRV DESTINATION include/glslang
        FILES_MATCHING PATTERN *.h)
