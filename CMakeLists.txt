cmake_minimum_required(VERSION 3.22)
project(twostep VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "A TLS reverse proxy that gives each client the cipher it runs fastest")

option(TWOSTEP_TESTS "Build the tests and benchmarks" OFF)
option(TWOSTEP_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Parsing headers is most of the work, so compiling each folder as one file is several times faster.
option(CMAKE_UNITY_BUILD "Compile each folder as one file; turn off for quick rebuilds while editing" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wnon-virtual-dtor
  -Wno-missing-field-initializers $<$<BOOL:${TWOSTEP_WERROR}>:-Werror>)

# Hardening. _GLIBCXX_ASSERTIONS checks the bounds of every span and string view.
include(CheckPIESupported)
check_pie_supported()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fstack-protector-strong -fstack-clash-protection -D_GLIBCXX_ASSERTIONS
  "$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-fcf-protection)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  add_compile_options(-mbranch-protection=standard)
endif()
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)

# Position-independent code otherwise keeps GCC from inlining any function that another file could call.
add_compile_options(-fno-semantic-interposition -fno-plt)

include(deploy/http3.cmake)
add_subdirectory(crypto)
add_subdirectory(src)
include(deploy/install.cmake)

if(TWOSTEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
