# zlib's own build always makes a shared library too, for which Debian's source lacks a file.
cmake_minimum_required(VERSION 3.21)
project(zlib C)

file(GLOB sources ${SOURCES}/zlib/*.c)
add_library(z STATIC ${sources})
target_compile_definitions(z PRIVATE HAVE_UNISTD_H)
install(TARGETS z)
install(FILES ${SOURCES}/zlib/zlib.h ${SOURCES}/zlib/zconf.h TYPE INCLUDE)
