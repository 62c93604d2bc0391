include(cmake/BoringSSL.cmake)

add_library(twostep_crypto INTERFACE)
add_library(twostep::crypto ALIAS twostep_crypto)
target_include_directories(twostep_crypto INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(twostep_crypto INTERFACE BoringSSL::crypto)
