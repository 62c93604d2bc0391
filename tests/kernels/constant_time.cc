// Runs under valgrind. Keys and plaintext are marked undefined, so Memcheck reports any branch or address
// that depends on them or on anything computed from them. Each kernel must cause no report, and each planted
// leak must cause one.

#include <valgrind/memcheck.h>

#include <cstdio>
#include <vector>

#include "crypto/rsa/crt.h"
#include "emulated.h"

namespace twostep::crypto {
namespace {

std::vector<uint8_t> secret(size_t size) {
  std::vector<uint8_t> bytes(size, 0x5a);
  VALGRIND_MAKE_MEM_UNDEFINED(bytes.data(), bytes.size());
  return bytes;
}

/// The ciphertext stays undefined. Only whether its tag matches is public.
bool opens(const Kernel& kernel, const void* state, const Message& message) {
  bool authentic = kernel.open(state, message);
  VALGRIND_MAKE_MEM_DEFINED(&authentic, sizeof authentic);
  return authentic;
}

/// Seals and opens one record, then a forgery. The nonce is secret too, as it is in TLS 1.3.
bool round_trip(const Kernel& kernel, const void* state, size_t size, bool has_suffix) {
  const auto nonce = secret(kNonceSize), aad = secret(size % 37), text = secret(size), suffix = secret(1);
  std::vector<uint8_t> opened(size + (has_suffix ? 1 : 0)), sealed(opened.size() + kTagSize);
  kernel.seal(state, {nonce.data(), aad.data(), aad.size(), text.data(), sealed.data(), size, has_suffix,
                      has_suffix ? suffix[0] : uint8_t{0}});
  const Message back{nonce.data(), aad.data(), aad.size(), sealed.data(), opened.data(), opened.size()};
  const bool authentic = opens(kernel, state, back);
  sealed.back() ^= 1;
  return authentic && !opens(kernel, state, back);
}

void seal_a_run(const Kernel& kernel, const void* state) {
  const auto nonce = secret(kNonceSize), aad = secret(37), text = secret(1400), suffix = secret(1);
  std::vector<std::vector<uint8_t>> outputs;
  std::vector<Message> run;
  for (size_t size = 0; size <= text.size(); size += 25) {
    uint8_t* const out = outputs.emplace_back(size + 1 + kTagSize).data();
    run.push_back({nonce.data(), aad.data(), size % aad.size(), text.data(), out, size, true, suffix[0]});
  }
  kernel.seal_run(state, run.data(), run.size());
}

/// The samples are secret too, though QUIC sends them in the clear.
void make_masks(const Kernel& kernel) {
  const HeaderKey key(kernel, secret(key_size(kernel.cipher)));
  const auto text = secret(64 + kSampleSize);
  key.mask(Sample(text.data(), kSampleSize));
  std::vector<const uint8_t*> samples;
  for (size_t count = 1; count <= 64; ++count) {
    samples.push_back(&text[count]);
    std::vector<Mask> masks(count);
    key.mask(samples, masks);
  }
}

/// Whether the kernel works, and draws reports exactly if it `leaks`.
bool check(const Kernel& kernel, bool leaks) {
  const unsigned before = VALGRIND_COUNT_ERRORS;
  alignas(16) std::byte state[AeadKey::kStateSize];
  kernel.expand(state, secret(key_size(kernel.cipher)).data());
  if (kernel.seal_run) seal_a_run(kernel, state);
  make_masks(kernel);
  bool works = round_trip(kernel, state, 16384, true);
  for (size_t size = 0; size <= (leaks ? 0 : 2200); size += size < 320 ? 1 : 13) {
    works = works && round_trip(kernel, state, size, false) && round_trip(kernel, state, size, true);
  }
  const unsigned reports = VALGRIND_COUNT_ERRORS - before;
  const bool passed = works && (reports > 0) == leaks;
  std::printf("%-4s %-18s %-24s %u reports\n", passed ? "ok" : "FAIL",
              std::string(name(kernel.cipher)).c_str(), kernel.name, reports);
  return passed;
}

const Kernel* host = nullptr;  // The kernel that the leaks are planted in.
volatile uint8_t table[256];

void expand_with_lookup(void* state, const uint8_t* key) {
  table[0] = table[key[0]];
  host->expand(state, key);
}

void seal_with_branch_on_tag(const void* state, const Message& message) {
  host->seal(state, message);
  if (message.out[message.size + 1] == 0) table[0] = 1;
}

void expand_header_key_with_lookup(void* state, const uint8_t* key) {
  table[0] = table[key[0]];
  host->header.expand(state, key);
}

Mask mask_with_lookup(const void* state, const uint8_t* sample) {
  const Mask mask = host->header.mask(state, sample);
  table[0] = table[mask[0]];
  return mask;
}

void mask_run_with_branch(const void* state, const uint8_t* const* samples, Mask* masks, size_t count) {
  host->header.mask_run(state, samples, masks, count);
  if (masks[count - 1][4] == 0) table[0] = 1;
}

/// Whether each leak is caught when it alone is planted in `kernel`.
bool catches_leaks(const Kernel& kernel) {
  host = &kernel;
  std::vector<Kernel> leaky;
  const auto plant = [&](const char* name) -> Kernel& {
    leaky.emplace_back(kernel).name = name;
    return leaky.back();
  };
  plant("planted key lookup").expand = expand_with_lookup;
  plant("planted tag branch").seal = seal_with_branch_on_tag;
  plant("planted header lookup").header.expand = expand_header_key_with_lookup;
  plant("planted mask lookup").header.mask = mask_with_lookup;
  plant("planted mask branch").header.mask_run = mask_run_with_branch;
  bool passed = true;
  for (const Kernel& each : leaky) passed &= check(each, true);
  return passed;
}

/// Its lowest bit is public, as a prime's is.
Natural secret_number(size_t words) {
  Natural number(words, 0xa5a5a5a5a5a5a5a5);
  VALGRIND_MAKE_MEM_UNDEFINED(number.data(), words * sizeof(uint64_t));
  number.front() |= 1;
  return number;
}

/// From a key's primes to a blinded signature. The numbers need not be a real key, since no step looks at
/// them.
void sign_in_secret(const RsaKernel& kernel, size_t words, size_t primes, size_t signatures) {
  Crt key;
  for (size_t i = 0; i < primes; ++i)
    key.add_prime({secret_number(words), secret_number(words), nullptr}, secret_number(words));
  std::vector<Crt::Operand> operands(signatures, {&key, secret_number(primes * words)});
  Crt::raise(kernel, operands);
}

/// Every shape of the kernel, with exponents that are short enough for valgrind.
void raise_in_secret(const RsaKernel& kernel) {
  for (const size_t words : {11, 16, 24, 32}) {
    const Raiser raiser(secret_number(words), secret_number(1), nullptr);
    for (const size_t count : {size_t{2}, kernel.lanes}) {
      Natural value = secret_number(words);
      const std::vector<Power> powers(count, raiser.power_of(value));
      kernel.raise({powers.data(), count, words, 1});
    }
  }
}

bool check(const RsaKernel& kernel, bool leaks) {
  const unsigned before = VALGRIND_COUNT_ERRORS;
  sign_in_secret(kernel, 4, 3, 1);
  if (!leaks) {
    sign_in_secret(kernel, 4, 2, 2);
    sign_in_secret(kernel, 16, 2, 1);
    raise_in_secret(kernel);
  }
  const unsigned reports = VALGRIND_COUNT_ERRORS - before;
  const bool passed = (reports > 0) == leaks;
  std::printf("%-4s %-18s %-24s %u reports\n", passed ? "ok" : "FAIL", "rsa", kernel.name, reports);
  return passed;
}

void raise_with_lookup(const Powers& powers) {
  table[0] = table[powers.each[0].exponent[1] & 31];
  kEmulatedRsa.raise(powers);
}

void raise_with_branch(const Powers& powers) {
  kEmulatedRsa.raise(powers);
  if (powers.each[2].value[3] == 0) table[0] = 1;
}

bool check_rsa() {
  bool passed = true;
  for (const RsaKernel* kernel : rsa_kernels_under_test()) passed &= check(*kernel, false);
  passed &= check(RsaKernel{"planted window lookup", 0, 4, raise_with_lookup}, true);
  return check(RsaKernel{"planted result branch", 0, 4, raise_with_branch}, true) && passed;
}

}  // namespace
}  // namespace twostep::crypto

int main() {
  using namespace twostep::crypto;
  const std::vector<const Kernel*> all = kernels_under_test();
  if (!RUNNING_ON_VALGRIND || all.empty()) {
    std::puts("This check needs valgrind, and a CPU that has a kernel.");
    return 2;
  }
  bool passed = true;
  for (const Kernel* kernel : all) passed &= check(*kernel, false);
  for (const Kernel* kernel : {all.front(), all.back()}) passed &= catches_leaks(*kernel);
  return check_rsa() && passed ? 0 : 1;
}
