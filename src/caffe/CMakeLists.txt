# Protobuf's own package knows about its dependency on Abseil. Older versions have no package.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()

file(GLOB schemas CONFIGURE_DEPENDS schema/*.proto)
set(generated_folder ${PROJECT_BINARY_DIR}/generated)
set(generated_files)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  list(APPEND generated_files ${generated_folder}/caffe/schema/${name}.pb.cc
       ${generated_folder}/caffe/schema/${name}.pb.h)
endforeach()

file(MAKE_DIRECTORY ${generated_folder})
add_custom_command(
  OUTPUT ${generated_files}
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR}/src --cpp_out=${generated_folder} ${schemas}
  DEPENDS ${schemas}
  COMMENT "Generating the Caffe schema"
  VERBATIM)

add_library(anygpu_caffe_schema STATIC ${generated_files})
target_include_directories(anygpu_caffe_schema SYSTEM PUBLIC ${generated_folder})
target_link_libraries(anygpu_caffe_schema PUBLIC protobuf::libprotobuf)

anygpu_library(caffe anygpu_caffe_schema anygpu_autodiff anygpu_runtime anygpu_data)
