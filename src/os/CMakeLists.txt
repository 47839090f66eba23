anygpu_library(os anygpu_support ${CMAKE_DL_LIBS})
