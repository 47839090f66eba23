# The static libraries of a release, built for the toolchain's target from Debian 13's sources.
# SOURCES is the folder that has those, and CMAKE_INSTALL_PREFIX gets the results.
cmake_minimum_required(VERSION 3.21)
project(anygpu_libraries NONE)
include(ExternalProject)

# library(SOURCE_PACKAGE [FROM FOLDER] [AFTER PACKAGE...] [UNSET OPTION...] [SET NAME=VALUE...])
function(library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" FROM "AFTER;UNSET;SET")
  if(NOT arg_FROM)
    set(arg_FROM ${SOURCES}/${name})
  endif()
  list(TRANSFORM arg_UNSET APPEND =OFF)
  set(settings CMAKE_BUILD_TYPE=Release CMAKE_C_FLAGS_RELEASE=-O2 CMAKE_CXX_FLAGS_RELEASE=-O2
      CMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE} CMAKE_INSTALL_PREFIX=${CMAKE_INSTALL_PREFIX}
      CMAKE_INSTALL_LIBDIR:PATH=lib CMAKE_POLICY_VERSION_MINIMUM=3.5 BUILD_SHARED_LIBS=OFF
      BUILD_TESTING=OFF SOURCES=${SOURCES} ${arg_UNSET} ${arg_SET})
  list(TRANSFORM settings PREPEND -D)
  ExternalProject_Add(${name} SOURCE_DIR ${arg_FROM} DEPENDS ${arg_AFTER} CMAKE_ARGS ${settings}
                      LOG_CONFIGURE ON LOG_BUILD ON LOG_INSTALL ON LOG_MERGED_STDOUTERR ON
                      LOG_OUTPUT_ON_FAILURE ON)
  # Debian's file names the authors, and quotes most licences.
  if(EXISTS ${SOURCES}/${name}/debian/copyright)
    install(FILES ${SOURCES}/${name}/debian/copyright DESTINATION licenses RENAME ${name}.txt)
  endif()
endfunction()

library(zlib FROM ${CMAKE_CURRENT_SOURCE_DIR}/zlib)
library(libexif FROM ${CMAKE_CURRENT_SOURCE_DIR}/libexif)
library(fmtlib UNSET FMT_DOC FMT_TEST FMT_OS)
library(protobuf UNSET protobuf_BUILD_TESTS protobuf_BUILD_PROTOC_BINARIES protobuf_WITH_ZLIB)

library(libjpeg-turbo UNSET ENABLE_SHARED WITH_TURBOJPEG SET REQUIRE_SIMD=ON)
library(libpng1.6 AFTER zlib UNSET AWK PNG_SHARED PNG_FRAMEWORK PNG_TESTS PNG_TOOLS)
library(libwebp
        UNSET WEBP_BUILD_ANIM_UTILS WEBP_BUILD_CWEBP WEBP_BUILD_DWEBP WEBP_BUILD_GIF2WEBP
              WEBP_BUILD_IMG2WEBP WEBP_BUILD_VWEBP WEBP_BUILD_WEBPINFO WEBP_BUILD_LIBWEBPMUX
              WEBP_BUILD_WEBPMUX WEBP_BUILD_EXTRAS)
library(tiff AFTER zlib libjpeg-turbo
        UNSET tiff-tools tiff-tests tiff-contrib tiff-docs tiff-opengl cxx webp)

library(snappy FROM ${CMAKE_CURRENT_SOURCE_DIR}/snappy)
library(leveldb AFTER snappy
        UNSET LEVELDB_BUILD_TESTS LEVELDB_BUILD_BENCHMARKS HAVE_CLANG_THREAD_SAFETY
        SET HAVE_SNAPPY=1 CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES=${CMAKE_INSTALL_PREFIX}/include
            CMAKE_EXE_LINKER_FLAGS=-L${CMAKE_INSTALL_PREFIX}/lib)
library(hdf5 AFTER zlib
        UNSET HDF5_BUILD_TOOLS HDF5_BUILD_UTILS HDF5_BUILD_HL_LIB HDF5_BUILD_EXAMPLES
              HDF5_ENABLE_SZIP_SUPPORT HDF5_ENABLE_NONSTANDARD_FEATURES HDF5_ENABLE_EMBEDDED_LIBINFO
        SET HDF5_DISABLE_COMPILER_WARNINGS=ON CMAKE_C_FLAGS=-D_GNU_SOURCE)

library(libarchive
        UNSET ENABLE_TAR ENABLE_CPIO ENABLE_CAT ENABLE_UNZIP ENABLE_TEST ENABLE_ACL ENABLE_XATTR
              ENABLE_ICONV ENABLE_ZLIB ENABLE_OPENSSL ENABLE_CNG ENABLE_EXPAT ENABLE_LIBXML2 ENABLE_LIBB2
              ENABLE_ZSTD ENABLE_LZ4 ENABLE_LZMA ENABLE_BZip2 ENABLE_PCREPOSIX ENABLE_PCRE2POSIX
              ENABLE_WERROR)
library(mbedtls UNSET ENABLE_PROGRAMS ENABLE_TESTING GEN_FILES MBEDTLS_FATAL_WARNINGS)
if(WIN32)
  set(network CURL_USE_SCHANNEL=ON)
elseif(APPLE)
  # With IPv6 it would link Apple's frameworks. Its search for functions also finds the newest.
  set(network CURL_USE_MBEDTLS=ON CURL_CA_BUNDLE=/etc/ssl/cert.pem ENABLE_IPV6=OFF HAVE_PIPE2=0)
else()
  set(network CURL_USE_MBEDTLS=ON CURL_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt)
endif()
library(curl AFTER mbedtls SET ${network} CURL_DISABLE_LDAP=ON CURL_DISABLE_NTLM=ON CURL_ENABLE_EXPORT_TARGET=ON
        UNSET BUILD_CURL_EXE BUILD_EXAMPLES BUILD_LIBCURL_DOCS BUILD_MISC_DOCS ENABLE_CURL_MANUAL
              CURL_USE_LIBPSL CURL_USE_PKGCONFIG CURL_ZLIB PICKY_COMPILER)

# macOS has no Vulkan.
if(NOT APPLE)
  library(glslang FROM ${CMAKE_CURRENT_SOURCE_DIR}/glslang)
endif()

# SLEEF generates its headers with programs that must run on this machine.
ExternalProject_Add(sleef_generators SOURCE_DIR ${SOURCES}/sleef BINARY_DIR sleef_generators
                    CMAKE_ARGS -DSLEEF_BUILD_TESTS=OFF -DSLEEF_BUILD_GNUABI_LIBS=OFF
                    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target mkrename mkdisp mkalias addSuffix
                    INSTALL_COMMAND "" LOG_CONFIGURE ON LOG_BUILD ON LOG_OUTPUT_ON_FAILURE ON)
library(sleef AFTER sleef_generators UNSET SLEEF_BUILD_TESTS SLEEF_BUILD_GNUABI_LIBS
        SET NATIVE_BUILD_DIR=${CMAKE_CURRENT_BINARY_DIR}/sleef_generators
            SLEEF_DISABLE_SVE=ON SLEEF_DISABLE_FMA4=ON SLEEF_DISABLE_OPENMP=ON)

# These are only headers, which anygpu's own build takes from this machine.
foreach(package libcli11-dev libeigen3-dev libvulkan-dev libxxhash-dev nlohmann-json3-dev rapidjson-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION licenses RENAME ${package}.txt)
endforeach()
