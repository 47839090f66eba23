# What anygpu's own build must know about the static libraries of release/libraries.
include_guard()

# fmt 10 checks its own format strings in a way that Clang 20 and later refuse.
add_compile_definitions(CURL_STATICLIB LIBARCHIVE_STATIC SLEEF_STATIC_LIBS FMT_CONSTEVAL=)
add_compile_options(-ffunction-sections -fdata-sections)

set(CURL_NO_CURL_CMAKE ON)
set(libraries ${CMAKE_FIND_ROOT_PATH}/lib)
set(ANYGPU_INDIRECT_LIBRARIES ${libraries}/libsnappy.a)
if(WIN32)
  list(APPEND ANYGPU_INDIRECT_LIBRARIES bcrypt crypt32 iphlpapi secur32 shlwapi ws2_32)
else()
  list(APPEND ANYGPU_INDIRECT_LIBRARIES ${libraries}/libmbedtls.a ${libraries}/libmbedx509.a)
endif()

# The target's own package has no protoc.
find_program(ANYGPU_PROTOC protoc REQUIRED)
add_executable(protobuf::protoc IMPORTED GLOBAL)
set_target_properties(protobuf::protoc PROPERTIES IMPORTED_LOCATION ${ANYGPU_PROTOC})
