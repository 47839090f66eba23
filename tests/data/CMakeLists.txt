find_package(ZLIB REQUIRED)

anygpu_test(data anygpu_data ZLIB::ZLIB)
