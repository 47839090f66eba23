function(anygpu_set_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
                         $<$<BOOL:${ANYGPU_WERROR}>:-Werror>)
endfunction()

# anygpu_library(NAME DEPENDENCY...) makes the target anygpu_NAME from this folder's sources.
function(anygpu_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(anygpu_${name} STATIC ${sources})
  set_target_properties(anygpu_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(anygpu_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(anygpu_${name} PUBLIC ${ARGN})
  anygpu_set_warnings(anygpu_${name})
endfunction()
