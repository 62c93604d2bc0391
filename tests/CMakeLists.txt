# clang-tidy looks for its settings above each unity file.
configure_file(../.clang-tidy ${PROJECT_BINARY_DIR}/.clang-tidy COPYONLY)
configure_file(.clang-tidy .clang-tidy COPYONLY)

find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)

# One test program per folder of unit/, linked against that folder's library alone.
add_custom_target(unit_tests)
set(modules base crypto metrics tls http compression net config census overload upstream acme request ingress runtime server)
if(TWOSTEP_HAS_HTTP3)
  list(APPEND modules quic)
endif()
foreach(module ${modules})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/${module}/*.cc)
  add_executable(${module}_test ${sources})
  target_include_directories(${module}_test PRIVATE unit)
  target_link_libraries(${module}_test PRIVATE twostep_${module} nlohmann_json::nlohmann_json GTest::gmock
    GTest::gtest_main)
  target_compile_definitions(${module}_test PRIVATE TWOSTEP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising the test bodies would triple their build time and test nothing more.
  target_compile_options(${module}_test PRIVATE -O0 -U_FORTIFY_SOURCE)
  add_test(NAME ${module} COMMAND ${module}_test)
  add_dependencies(unit_tests ${module}_test)
endforeach()

add_subdirectory(bench/census)
add_subdirectory(bench/kernels)
add_subdirectory(fuzz)
add_subdirectory(kernels)
