find_package(CLI11 REQUIRED)

foreach(program matmul_bench tile_sweep)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE anygpu_runtime anygpu_ops CLI11::CLI11)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR})
  anygpu_set_warnings(${program})
endforeach()
