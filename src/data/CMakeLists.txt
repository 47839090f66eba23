find_package(ZLIB REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
# Not every system has libwebp's CMake package.
find_path(WEBP_INCLUDE_DIR webp/demux.h REQUIRED)
find_library(WEBP_LIBRARY webp REQUIRED)
find_library(WEBP_DEMUX_LIBRARY webpdemux REQUIRED)

anygpu_library(data anygpu_os Threads::Threads)
target_include_directories(anygpu_data SYSTEM PRIVATE ${WEBP_INCLUDE_DIR})
target_link_libraries(anygpu_data PRIVATE ZLIB::ZLIB JPEG::JPEG PNG::PNG TIFF::TIFF
                      ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY})

# optional_library(FOLDER HEADER LIBRARY_NAME...) builds the folder's sources if their library is
# wanted and found. Otherwise left_out.cpp stands in.
function(optional_library folder header)
  string(TOUPPER ${folder} name)
  option(ANYGPU_${name} "Read and write ${name} files, if the library is installed" ON)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${folder}/serial)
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
  set_property(SOURCE left_out.cpp APPEND PROPERTY COMPILE_DEFINITIONS ANYGPU_WITHOUT_${name})
endfunction()

optional_library(leveldb leveldb/db.h leveldb)
optional_library(hdf5 hdf5.h hdf5_serial hdf5)

# Many builds of LevelDB have no type information, which a class derived from theirs would need.
set_source_files_properties(leveldb/overlay.cpp PROPERTIES COMPILE_OPTIONS -fno-rtti)
# The sanitizer's check of dynamic types would need it too.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=.*undefined")
  set_source_files_properties(leveldb/leveldb.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)
endif()
