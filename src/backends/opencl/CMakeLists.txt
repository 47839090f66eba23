anygpu_library(opencl anygpu_codegen anygpu_os anygpu_opencl_headers Threads::Threads)
