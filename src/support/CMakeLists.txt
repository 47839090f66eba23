anygpu_header_only(anygpu_rapidjson rapidjson/encodedstream.h)
anygpu_header_only(anygpu_xxhash xxhash.h)

anygpu_library(support fmt::fmt)
target_link_libraries(anygpu_support PRIVATE anygpu_rapidjson anygpu_xxhash)
