# Only Clang has libFuzzer and its headers. With another compiler the targets are listed for the linter alone.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
if(NOT TWOSTEP_HAS_HTTP3)
  list(FILTER sources EXCLUDE REGEX "/datagrams\\.cc$")
endif()
add_executable(fuzz EXCLUDE_FROM_ALL ${sources})
target_link_libraries(fuzz PRIVATE twostep_runtime twostep_emulated)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
