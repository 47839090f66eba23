find_package(ZLIB REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_path(LMDB_INCLUDE_DIR lmdb.h REQUIRED)
find_library(LMDB_LIBRARY lmdb REQUIRED)

anygpu_library(data anygpu_os Threads::Threads)
target_include_directories(anygpu_data SYSTEM PRIVATE ${LMDB_INCLUDE_DIR})
target_link_libraries(anygpu_data PRIVATE ${LMDB_LIBRARY} ZLIB::ZLIB JPEG::JPEG PNG::PNG)
