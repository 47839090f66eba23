# With Debian's patches, Snappy's own build always makes a shared library too.
cmake_minimum_required(VERSION 3.21)
project(snappy VERSION 1.2.2 LANGUAGES CXX)

set(HAVE_SYS_UIO_H_01 0)
configure_file(${SOURCES}/snappy/snappy-stubs-public.h.in snappy-stubs-public.h)
set(sources snappy.cc snappy-sinksource.cc snappy-stubs-internal.cc)
list(TRANSFORM sources PREPEND ${SOURCES}/snappy/)
add_library(snappy STATIC ${sources})
target_include_directories(snappy PRIVATE ${PROJECT_BINARY_DIR})
install(TARGETS snappy)
install(FILES ${SOURCES}/snappy/snappy.h ${PROJECT_BINARY_DIR}/snappy-stubs-public.h TYPE INCLUDE)
