# One timer for each library that is installed. compare.py runs them side by side.
add_library(kernel_timer OBJECT EXCLUDE_FROM_ALL timer.cc)
add_custom_target(kernel_bench)

function(twostep_timer name library)
  if(library)
    add_executable(time_${name} EXCLUDE_FROM_ALL ${name}.cc)
    target_link_libraries(time_${name} PRIVATE kernel_timer ${library})
    add_dependencies(kernel_bench time_${name})
  endif()
endfunction()

find_package(OpenSSL 3 QUIET COMPONENTS Crypto)
find_library(IPSEC_MB_LIBRARY IPSec_MB)
twostep_timer(twostep twostep::crypto)
twostep_timer(openssl "${OPENSSL_CRYPTO_LIBRARY}")
twostep_timer(ipsec_mb "${IPSEC_MB_LIBRARY}")

add_executable(time_packets EXCLUDE_FROM_ALL packets.cc)
target_link_libraries(time_packets PRIVATE twostep::crypto)
