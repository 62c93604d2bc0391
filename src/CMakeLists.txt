find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(tl-expected REQUIRED)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET GLOBAL zlib libbrotlienc libbrotlidec)
pkg_check_modules(libevent REQUIRED IMPORTED_TARGET GLOBAL libevent_core libevent_extra)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET GLOBAL yaml-cpp)

# Each folder is one library that names what it may use, so a wrong-way dependency fails to link
# in that folder's unit tests.
function(twostep_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(twostep_${name} STATIC ${sources})
  target_include_directories(twostep_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(twostep_${name} PUBLIC ${ARGN})
endfunction()

twostep_module(base fmt::fmt tl::expected nlohmann_json::nlohmann_json Threads::Threads)
twostep_module(metrics twostep_base)
twostep_module(tls twostep_metrics twostep::crypto BoringSSL::ssl PkgConfig::compression)
twostep_module(http twostep_base PkgConfig::nghttp2)
twostep_module(net twostep_tls PkgConfig::libevent)
twostep_module(config twostep_tls PkgConfig::yaml)
twostep_module(proxy twostep_config twostep_http twostep_net)
twostep_module(server twostep_proxy)
twostep_module(cli twostep_server CLI11::CLI11)
target_compile_definitions(twostep_server PRIVATE TWOSTEP_VERSION="${PROJECT_VERSION}")

# Clang 18 changed how some templates are mangled, and then cannot link to an fmt that GCC 12 built.
target_compile_options(twostep_base PUBLIC
  $<$<AND:$<CXX_COMPILER_ID:Clang>,$<VERSION_GREATER_EQUAL:$<CXX_COMPILER_VERSION>,18>>:-fclang-abi-compat=17>)

include(server/pages/pages.cmake)
twostep_compile_pages(${CMAKE_CURRENT_BINARY_DIR}/pages.cc)
target_sources(twostep_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/pages.cc)

add_executable(twostep cli/main.cc)
target_link_libraries(twostep PRIVATE twostep_cli)
