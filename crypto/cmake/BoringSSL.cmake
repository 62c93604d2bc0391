# Defines BoringSSL::crypto and BoringSSL::ssl, from BORINGSSL_ROOT or else from Debian's package.
include_guard(GLOBAL)

set(BORINGSSL_ROOT "$ENV{BORINGSSL_ROOT}" CACHE PATH
  "A BoringSSL prefix, holding include/openssl and lib; empty for the distribution's copy")

if(BORINGSSL_ROOT)
  set(include_paths ${BORINGSSL_ROOT}/include)
  set(library_paths ${BORINGSSL_ROOT}/lib ${BORINGSSL_ROOT}/lib64
    ${BORINGSSL_ROOT}/lib/${CMAKE_LIBRARY_ARCHITECTURE})
  set(search NO_DEFAULT_PATH NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
else()
  set(include_paths /usr/include/android)
  set(library_paths /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/android)
  set(search NO_DEFAULT_PATH NO_CACHE)
endif()

find_path(boringssl_include openssl/is_boringssl.h PATHS ${include_paths} ${search})
find_library(boringssl_crypto crypto PATHS ${library_paths} ${search})
find_library(boringssl_ssl ssl PATHS ${library_paths} ${search})
if(NOT boringssl_include OR NOT boringssl_crypto OR NOT boringssl_ssl)
  message(FATAL_ERROR "No BoringSSL in ${include_paths}. Install android-libboringssl-dev, or set "
    "BORINGSSL_ROOT to a prefix that holds include/openssl, lib/libssl.a and lib/libcrypto.a.")
endif()

# A header that BoringSSL lacks, such as <openssl/ocsp.h>, would silently come from OpenSSL and
# declare other types under the same names. Shadow each one with an #error.
set(foreign_guard ${CMAKE_BINARY_DIR}/foreign_openssl)
file(MAKE_DIRECTORY ${foreign_guard}/openssl)
foreach(directory IN LISTS CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
  file(GLOB headers RELATIVE ${directory} ${directory}/openssl/*.h)
  foreach(header IN LISTS headers)
    if(NOT EXISTS ${boringssl_include}/${header})
      file(CONFIGURE OUTPUT ${foreign_guard}/${header} CONTENT "#error \"${header} is not part of BoringSSL\"\n")
    endif()
  endforeach()
endforeach()

find_package(Threads REQUIRED)
add_library(BoringSSL::crypto UNKNOWN IMPORTED GLOBAL)
set_target_properties(BoringSSL::crypto PROPERTIES IMPORTED_LOCATION ${boringssl_crypto}
  INTERFACE_INCLUDE_DIRECTORIES "${boringssl_include};${foreign_guard}"
  INTERFACE_LINK_LIBRARIES Threads::Threads)
add_library(BoringSSL::ssl UNKNOWN IMPORTED GLOBAL)
set_target_properties(BoringSSL::ssl PROPERTIES IMPORTED_LOCATION ${boringssl_ssl}
  INTERFACE_LINK_LIBRARIES BoringSSL::crypto)
message(STATUS "BoringSSL: ${boringssl_ssl}")
