# Finds ngtcp2 and nghttp3: the static ones that deploy/http3.sh put in the checkout, or else the system's.
#   twostep::quic_libraries  links both, or nothing in a build without HTTP/3
#   TWOSTEP_HAS_HTTP3        says which
#   TWOSTEP_HTTP3_BUNDLE     is the folder of the static ones, if they are in use
set(TWOSTEP_HTTP3 AUTO CACHE STRING "Build with HTTP/3: ON, OFF, or AUTO to do so if its libraries are there")
set_property(CACHE TWOSTEP_HTTP3 PROPERTY STRINGS AUTO ON OFF)

add_library(twostep_quic_libraries INTERFACE)
add_library(twostep::quic_libraries ALIAS twostep_quic_libraries)
set(TWOSTEP_HAS_HTTP3 OFF)
set(TWOSTEP_HTTP3_BUNDLE "")

function(twostep_find_http3)
  # Earlier versions of ngtcp2 do not limit abusive frames. deploy/http3.sh asks for the same.
  set(ngtcp2_minimum 1.15)
  set(nghttp3_minimum 1.12)
  set(bundle ${PROJECT_SOURCE_DIR}/.cache/http3)

  # A build configures itself again when the folder appears, changes or goes.
  file(GLOB bundled CONFIGURE_DEPENDS ${bundle}/sources)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${bundled})

  if(bundled)
    set(includes ${bundle}/include)
    set(libraries ${bundle}/lib/libngtcp2.a ${bundle}/lib/libnghttp3.a)
    foreach(name ngtcp2 nghttp3)
      file(STRINGS ${includes}/${name}/version.h line REGEX "_VERSION \"")
      string(REGEX MATCH "[0-9]+\\.[0-9.]+" ${name}_version "${line}")
      if(${name}_version VERSION_LESS ${name}_minimum)
        set(problem "${bundle} has ${name} ${${name}_version}, which is too old")
      endif()
    endforeach()

    # They were compiled for Debian 13 on this machine's architecture, which the build need not be for.
    file(CONFIGURE OUTPUT CMakeFiles/http3.cc CONTENT "int main() {}\n")
    try_compile(TWOSTEP_HTTP3_LINKS ${PROJECT_BINARY_DIR} ${PROJECT_BINARY_DIR}/CMakeFiles/http3.cc
      LINK_LIBRARIES -Wl,--whole-archive ${libraries} -Wl,--no-whole-archive)
    if(NOT TWOSTEP_HTTP3_LINKS)
      set(problem "The libraries in ${bundle} do not link with this toolchain")
    endif()
  else()
    set(problem "Neither ${bundle} nor the system has them")
  endif()

  if(NOT DEFINED problem)
    target_include_directories(twostep_quic_libraries SYSTEM INTERFACE ${includes})
    target_link_libraries(twostep_quic_libraries INTERFACE ${libraries})
    set(TWOSTEP_HTTP3_BUNDLE ${bundle} PARENT_SCOPE)
    message(STATUS "HTTP/3: ngtcp2 ${ngtcp2_version} and nghttp3 ${nghttp3_version}, from ${bundle}")
  else()
    find_package(PkgConfig REQUIRED)
    unset(quic_FOUND CACHE)  # Or the answer of an earlier run would stand.
    pkg_check_modules(quic QUIET IMPORTED_TARGET GLOBAL libngtcp2>=${ngtcp2_minimum} libnghttp3>=${nghttp3_minimum})
    if(NOT quic_FOUND)
      string(CONCAT advice "HTTP/3 needs ngtcp2 ${ngtcp2_minimum} and nghttp3 ${nghttp3_minimum}, or later. "
        "${problem}. On a system with apt, `deploy/http3.sh --refresh` fetches them.")
      if(TWOSTEP_HTTP3 STREQUAL "AUTO")
        message(WARNING "Building without HTTP/3. ${advice} -DTWOSTEP_HTTP3=OFF silences this warning.")
        return()
      endif()
      message(FATAL_ERROR "${advice}")
    endif()
    target_link_libraries(twostep_quic_libraries INTERFACE PkgConfig::quic)
    message(STATUS "HTTP/3: the system's ngtcp2 ${quic_libngtcp2_VERSION} and nghttp3 ${quic_libnghttp3_VERSION}")
  endif()
  set(TWOSTEP_HAS_HTTP3 ON PARENT_SCOPE)
endfunction()

if(NOT TWOSTEP_HTTP3 MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "TWOSTEP_HTTP3 must be AUTO, ON or OFF, not '${TWOSTEP_HTTP3}'.")
elseif(TWOSTEP_HTTP3 STREQUAL "OFF")
  message(STATUS "HTTP/3: turned off")
else()
  twostep_find_http3()
endif()
