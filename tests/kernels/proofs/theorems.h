#pragma once

// Each runs the kernels' own templates on symbols, and throws if its claim does not follow for every input.
namespace twostep::proofs {

void prove_scalar_poly1305();
void prove_radix26();
void prove_radix44();
void prove_montgomery();

}  // namespace twostep::proofs
