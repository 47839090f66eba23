anygpu_library(tuner anygpu_codegen)
