anygpu_test(caffe anygpu_caffe)
set_property(TEST caffe APPEND PROPERTY ENVIRONMENT ANYGPU_DEVICE=cpu)

# PoCL takes minutes to compile all these nets.
anygpu_add_test(caffe_on_opencl caffe_tests)
set_tests_properties(caffe_on_opencl PROPERTIES LABELS full)
