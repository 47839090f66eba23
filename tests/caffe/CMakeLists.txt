anygpu_test(caffe anygpu_caffe)
