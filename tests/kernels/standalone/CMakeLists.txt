# crypto/ and its tests without the proxy, as another project would take it.
cmake_minimum_required(VERSION 3.22)
project(twostep_crypto_alone LANGUAGES CXX)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
set(CMAKE_CXX_FLAGS_RELEASE -O2)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Werror)
enable_testing()

add_subdirectory(${root}/crypto crypto)

find_package(GTest REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS ${root}/tests/unit/crypto/*.cc)
add_executable(crypto_test ${sources})
target_include_directories(crypto_test PRIVATE ${root}/tests/unit)
target_compile_definitions(crypto_test PRIVATE TWOSTEP_SOURCE_DIR="${root}")
target_compile_options(crypto_test PRIVATE -O0)
target_link_libraries(crypto_test PRIVATE GTest::gtest_main)
add_test(NAME crypto COMMAND crypto_test)

add_subdirectory(.. kernels)
