anygpu_library(codegen anygpu_device anygpu_os)
