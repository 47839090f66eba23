find_package(CURL REQUIRED)
find_package(ZLIB REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
find_path(MBEDTLS_INCLUDE_DIR mbedtls/md.h REQUIRED)
find_library(MBEDCRYPTO_LIBRARY mbedcrypto REQUIRED)
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
# Debian's shared libarchive loads libxml2 and ICU, and a wheel would bundle their 35 MB. The static
# one contributes only its tar reader.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  find_library(LibArchive_LIBRARY libarchive.a)
endif()
find_package(LibArchive REQUIRED)
# Not every system has libwebp's CMake package.
find_path(WEBP_INCLUDE_DIR webp/demux.h REQUIRED)
find_library(WEBP_LIBRARY webp REQUIRED)
find_library(WEBP_DEMUX_LIBRARY webpdemux REQUIRED)

anygpu_library(data anygpu_os Threads::Threads)
target_include_directories(anygpu_data SYSTEM PRIVATE ${EXIF_INCLUDE_DIR} ${MBEDTLS_INCLUDE_DIR} ${WEBP_INCLUDE_DIR})
target_link_libraries(anygpu_data PRIVATE CURL::libcurl ${MBEDCRYPTO_LIBRARY} LibArchive::LibArchive ZLIB::ZLIB
                      JPEG::JPEG PNG::PNG TIFF::TIFF ${EXIF_LIBRARY} ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY}
                      ${ANYGPU_INDIRECT_LIBRARIES})

# optional_library(FOLDER HEADER LIBRARY_NAME...) builds the folder's sources if their library is
# wanted and found. Otherwise missing_libraries.cpp reports that it is missing.
function(optional_library folder header)
  cmake_path(GET folder FILENAME library)
  string(TOUPPER ${library} name)
  option(ANYGPU_${name} "Read and write ${name} files, if the library is installed" ON)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${library}/serial)
  find_library(${name}_LIBRARY NAMES ${ARGN})
  if(ANYGPU_${name} AND ${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    target_include_directories(anygpu_data SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
    target_link_libraries(anygpu_data PRIVATE ${${name}_LIBRARY})
    return()
  endif()
  if(ANYGPU_${name})
    message(WARNING "${name} is not installed, so anygpu will not read or write its files")
  endif()
  file(GLOB sources ${folder}/*.cpp)
  set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
  set_property(SOURCE missing_libraries.cpp APPEND PROPERTY COMPILE_DEFINITIONS ANYGPU_WITHOUT_${name})
endfunction()

optional_library(databases/leveldb leveldb/db.h leveldb)
optional_library(formats/hdf5 hdf5.h hdf5_serial hdf5)

# Many builds of LevelDB have no type information, which a class derived from theirs would need.
set_source_files_properties(databases/leveldb/overlay.cpp PROPERTIES COMPILE_OPTIONS -fno-rtti)
# The sanitizer's check of dynamic types would need it too.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=.*undefined")
  set_source_files_properties(databases/leveldb/leveldb.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)
endif()
