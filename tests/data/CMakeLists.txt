find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)

anygpu_test(data anygpu_data JPEG::JPEG ZLIB::ZLIB)
