include(cmake/BoringSSL.cmake)

add_library(twostep_crypto STATIC aead.cc boringssl.cc cpu.cc dispatch.cc self_test.cc)
add_library(twostep::crypto ALIAS twostep_crypto)
target_compile_features(twostep_crypto PUBLIC cxx_std_20)
target_include_directories(twostep_crypto PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(twostep_crypto PUBLIC BoringSSL::crypto)
