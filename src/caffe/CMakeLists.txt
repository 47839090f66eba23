file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} schema/*.proto)
anygpu_schema(caffe ${schemas})

anygpu_library(caffe anygpu_caffe_schema anygpu_autodiff anygpu_runtime anygpu_distributed anygpu_data)
