# Stands alone: add_subdirectory() this folder and link twostep::crypto.
include(cmake/BoringSSL.cmake)

add_library(twostep_crypto STATIC aead.cc boringssl.cc cpu.cc dispatch.cc header_key.cc self_test.cc
  rsa/blinding.cc rsa/choice.cc rsa/crt.cc rsa/fallback.cc rsa/key.cc rsa/number.cc rsa/sample.cc rsa/sign.cc)
add_library(twostep::crypto ALIAS twostep_crypto)
target_compile_features(twostep_crypto PUBLIC cxx_std_20)
target_include_directories(twostep_crypto PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(twostep_crypto PUBLIC BoringSSL::crypto)
# Vectorised copies of pointers and scalar words take longer to come back than a short record to seal.
target_compile_options(twostep_crypto PRIVATE -fno-tree-vectorize -fno-tree-slp-vectorize)

# Only a kernel's own file is compiled for its instruction set, so the library runs on any CPU.
# Kernels are optimised in every build type: their speed and their timing depend on it.
function(twostep_kernel source)
  target_sources(twostep_crypto PRIVATE ${source})
  set_property(SOURCE ${source} PROPERTY COMPILE_OPTIONS -O2 -flax-vector-conversions ${ARGN})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  set(avx2 -mavx2 -mbmi2)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512vl)
  set(aes -maes -mpclmul)
  set(vaes ${aes} -mvaes -mvpclmulqdq)
  twostep_kernel(gcm/aesni.cc ${avx2} ${aes})
  twostep_kernel(gcm/vaes256.cc ${avx2} ${vaes})
  twostep_kernel(gcm/vaes512.cc ${avx512} ${vaes})
  twostep_kernel(chacha/avx2.cc ${avx2})
  twostep_kernel(chacha/avx512.cc ${avx512})
  twostep_kernel(chacha/avx512ifma.cc ${avx512} -mavx512ifma)
  twostep_kernel(rsa/avx512ifma.cc ${avx512} -mavx512ifma)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  twostep_kernel(gcm/armv8.cc -march=armv8-a+crypto)
  twostep_kernel(chacha/neon.cc)
endif()
