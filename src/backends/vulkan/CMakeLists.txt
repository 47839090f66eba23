anygpu_library(vulkan anygpu_codegen anygpu_os Threads::Threads)

option(ANYGPU_VULKAN "Run on Vulkan devices, if glslang and Vulkan's headers are installed" ON)
if(ANYGPU_VULKAN AND NOT APPLE)
  find_package(SPIRV-Tools-opt CONFIG QUIET)  # which some packages of glslang forget to find
  find_package(glslang CONFIG QUIET)
  find_path(ANYGPU_VULKAN_HEADERS vulkan/vulkan_core.h PATHS /usr/include CMAKE_FIND_ROOT_PATH_BOTH)
endif()
if(ANYGPU_VULKAN AND TARGET glslang::glslang-default-resource-limits AND ANYGPU_VULKAN_HEADERS)
  anygpu_header_only(anygpu_vulkan_headers vulkan/vulkan_core.h vk_video)
  target_link_libraries(anygpu_vulkan PUBLIC anygpu_vulkan_headers)
  target_link_libraries(anygpu_vulkan PRIVATE glslang::SPIRV glslang::glslang
                        glslang::glslang-default-resource-limits)
  # Vulkan's structures are meant to be zero where nothing is said.
  target_compile_options(anygpu_vulkan PRIVATE -Wno-missing-field-initializers)
  set_source_files_properties(left_out.cpp PROPERTIES HEADER_FILE_ONLY ON)
  set(ANYGPU_HAS_VULKAN ON CACHE INTERNAL "")
else()
  file(GLOB_RECURSE sources *.cpp)
  list(FILTER sources EXCLUDE REGEX "/left_out\\.cpp$")
  set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
  set(ANYGPU_HAS_VULKAN OFF CACHE INTERNAL "")
endif()

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  target_compile_options(anygpu_vulkan PRIVATE -fno-sanitize=vptr)  # glslang is built without RTTI
endif()
