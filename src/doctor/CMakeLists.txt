anygpu_library(doctor anygpu_runtime)
