// Runs under valgrind. Keys and plaintext are marked undefined, so Memcheck reports any branch or address
// that depends on them or on anything computed from them. Each kernel must cause no report, and each planted
// leak must cause one.

#include <valgrind/memcheck.h>

#include <cstdio>
#include <vector>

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
  return passed ? 0 : 1;
}
