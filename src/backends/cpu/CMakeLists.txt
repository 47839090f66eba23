anygpu_library(cpu anygpu_device anygpu_os Threads::Threads)

# The loops are built once per instruction set. The library itself holds the baseline.
file(GLOB loops CONFIGURE_DEPENDS loops/*.cpp)
set(vectorise -O3 -fno-math-errno -fno-trapping-math -ffp-contract=fast)
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS "${vectorise}")

add_library(anygpu_sleef INTERFACE)
if(NOT ANDROID AND NOT (CMAKE_CROSSCOMPILING AND ANYGPU_ENGINE_ONLY))
  find_path(SLEEF_HEADERS sleef.h REQUIRED)
  find_library(SLEEF_LIBRARY sleef REQUIRED)
  target_include_directories(anygpu_sleef SYSTEM INTERFACE ${SLEEF_HEADERS})
  target_link_libraries(anygpu_sleef INTERFACE ${SLEEF_LIBRARY})
  target_compile_definitions(anygpu_sleef INTERFACE ANYGPU_HAS_SLEEF)
endif()
target_link_libraries(anygpu_cpu PRIVATE anygpu_sleef)

function(add_instruction_set name)
  add_library(anygpu_cpu_${name} OBJECT ${loops})
  target_link_libraries(anygpu_cpu_${name} PRIVATE anygpu_graph anygpu_sleef)
  target_compile_definitions(anygpu_cpu_${name} PRIVATE ANYGPU_INSTRUCTIONS=${name})
  # GCC does not align the stack for AVX on Windows.
  target_compile_options(anygpu_cpu_${name} PRIVATE ${ARGN}
                         $<$<AND:$<BOOL:${MINGW}>,$<CXX_COMPILER_ID:GNU>>:-Wa,-muse-unaligned-vector-move>)
  anygpu_set_warnings(anygpu_cpu_${name})
  target_sources(anygpu_cpu PRIVATE $<TARGET_OBJECTS:anygpu_cpu_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  add_instruction_set(avx2 -mavx2 -mfma)
  add_instruction_set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512)
endif()
