anygpu_library(compiler anygpu_ops)
