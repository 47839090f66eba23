# libexif's own build needs the GNU autotools.
cmake_minimum_required(VERSION 3.21)
project(libexif C)

file(GLOB_RECURSE sources ${SOURCES}/libexif/libexif/*.c)
file(GLOB headers ${SOURCES}/libexif/libexif/*.h)
file(CONFIGURE OUTPUT config.h CONTENT "#define GETTEXT_PACKAGE \"libexif\"\n")
file(CONFIGURE OUTPUT libexif/_stdint.h CONTENT "#include <stdint.h>\n")
add_library(exif STATIC ${sources})
target_include_directories(exif PRIVATE ${SOURCES}/libexif ${PROJECT_BINARY_DIR})
install(TARGETS exif)
install(FILES ${headers} ${PROJECT_BINARY_DIR}/libexif/_stdint.h DESTINATION include/libexif)
