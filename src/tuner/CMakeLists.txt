anygpu_library(tuner anygpu_opencl)
