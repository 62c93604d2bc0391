#include <cstdio>
#include <exception>
#include <utility>

#include "theorems.h"

int main() {
  using namespace twostep::proofs;
  const std::pair<const char*, void (*)()> theorems[] = {
      {"Poly1305 in radix 2^64", prove_scalar_poly1305},
      {"Poly1305 in radix 2^26", prove_radix26},
      {"Poly1305 in radix 2^44", prove_radix44},
      {"Montgomery multiplication in radix 2^52", prove_montgomery}};
  int status = 0;
  for (const auto& [subject, prove] : theorems) {
    try {
      prove();
      std::printf("proved: %s\n", subject);
    } catch (const std::exception& gap) {
      std::printf("not proved: %s: %s\n", subject, gap.what());
      status = 1;
    }
  }
  return status;
}
