anygpu_library(autodiff anygpu_ops)
