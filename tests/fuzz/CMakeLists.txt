# Only Clang has libFuzzer and its headers. With another compiler the targets are listed for the linter alone.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(fuzz EXCLUDE_FROM_ALL ${sources})
target_link_libraries(fuzz PRIVATE twostep_runtime twostep_emulated)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
