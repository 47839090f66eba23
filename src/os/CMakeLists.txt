anygpu_library(os anygpu_support ${CMAKE_DL_LIBS} $<$<BOOL:${WIN32}>:setupapi>)

if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12.3)
  set(decoder _ZNKSt7codecvtIwciE5do_inERiPKcS3_RS3_PwS5_RS5_)
  set_source_files_properties(utf8_paths_windows.cpp PROPERTIES
                              COMPILE_DEFINITIONS ANYGPU_PATH_DECODER="__wrap_${decoder}")
  target_link_options(anygpu_os INTERFACE LINKER:--wrap=${decoder},--undefined=__wrap_${decoder})
endif()
