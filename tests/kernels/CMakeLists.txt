add_library(twostep_emulated STATIC emulated.cc under_test.cc)
target_include_directories(twostep_emulated PUBLIC .)
target_link_libraries(twostep_emulated PUBLIC twostep::crypto)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(host_isa -mavx2 -mbmi2 -maes -mpclmul)
else()
  set(host_isa -march=armv8-a+crypto)
endif()
# Vectors wider than the host's never leave this file, so their calling convention does not matter.
set_property(SOURCE emulated.cc PROPERTY COMPILE_OPTIONS -O1 -flax-vector-conversions -Wno-psabi ${host_isa})
target_link_libraries(crypto_test PRIVATE twostep_emulated)

find_path(VALGRIND_INCLUDE_DIR valgrind/memcheck.h)
if(VALGRIND_INCLUDE_DIR)
  add_executable(constant_time EXCLUDE_FROM_ALL constant_time.cc)
  target_link_libraries(constant_time PRIVATE twostep_emulated)
endif()

# The second program takes the headers from a folder in which proofs.sh has planted carry bugs.
find_library(GMP_LIBRARY gmp)
if(GMP_LIBRARY)
  add_library(proof_core OBJECT EXCLUDE_FROM_ALL proofs/main.cc proofs/polynomial.cc)
  target_link_libraries(proof_core PUBLIC ${GMP_LIBRARY} twostep::crypto)
  foreach(program proofs planted_proofs)
    add_executable(${program} EXCLUDE_FROM_ALL proofs/montgomery.cc proofs/poly1305.cc)
    target_link_libraries(${program} PRIVATE proof_core)
    target_compile_options(${program} PRIVATE -O0 -U_FORTIFY_SOURCE)
  endforeach()
  target_include_directories(planted_proofs BEFORE PRIVATE ${PROJECT_BINARY_DIR}/planted)
  set_target_properties(planted_proofs PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()

add_test(NAME kernels_share_no_code
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/no_shared_code.sh $<TARGET_OBJECTS:twostep_crypto> COMMAND_EXPAND_LISTS)
