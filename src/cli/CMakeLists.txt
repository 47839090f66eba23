anygpu_header_only(anygpu_cli11 CLI/CLI.hpp)

anygpu_library(cli anygpu_caffe anygpu_data anygpu_doctor anygpu_mpi anygpu_runtime anygpu_summary)
target_link_libraries(anygpu_cli PRIVATE anygpu_cli11)
target_compile_definitions(anygpu_cli PRIVATE ANYGPU_VERSION="${PROJECT_VERSION}")

add_executable(anygpu main.cpp)
target_link_libraries(anygpu PRIVATE anygpu_cli)
anygpu_set_warnings(anygpu)
if(WIN32)
  enable_language(RC)
  target_sources(anygpu PRIVATE ../os/windows.rc)
endif()
