// Times one short batch of records for each line of input, so that compare.py can interleave libraries.
//
//   CIPHER list                              answers with the names of the implementations
//   CIPHER seal|open|run IMPLEMENTATION N    answers with nanoseconds per record of N bytes, and the tag

#include <algorithm>
#include <chrono>
#include <cstring>
#include <iostream>
#include <numeric>

#include "library.h"

namespace twostep::bench {
namespace {

constexpr size_t kMaxSize = 16384;

struct Buffers {
  // Each text starts at the same offset in a page, so no load seems to depend on a recent store.
  alignas(4096) uint8_t plaintext[kMaxSize];
  alignas(4096) uint8_t sealed[kRunLength * (kMaxSize + kTagSize)];
  alignas(4096) uint8_t opened[kMaxSize];
  uint8_t key[32], nonce[12], aad[13];
};

template <class Operation>
double nanoseconds_each(size_t count, Operation operation) {
  for (size_t i = 0; i < count / 2; ++i) operation();  // Another process has just had the caches.
  const auto start = std::chrono::steady_clock::now();
  for (size_t i = 0; i < count; ++i) operation();
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  return elapsed.count() / static_cast<double>(count);
}

/// False if the record does not come back as it was.
bool time_batch(Aead& aead, std::string_view command, size_t size, Buffers& b) {
  bool authentic = true;
  const auto seal = [&] { aead.seal(b.nonce, b.aad, {b.plaintext, size}, b.sealed); };
  const auto open = [&] { authentic &= aead.open(b.nonce, b.aad, {b.sealed, size}, b.opened); };
  const auto run = [&] { aead.seal_run(b.nonce, b.aad, {b.plaintext, size}, b.sealed); };
  const size_t count = 200'000 / (size + 256);
  seal();
  open();
  const double nanoseconds = command == "seal"   ? nanoseconds_each(count, seal)
                             : command == "open" ? nanoseconds_each(count, open)
                                                 : nanoseconds_each(count / kRunLength + 1, run) / kRunLength;
  uint64_t tag = 0;
  std::memcpy(&tag, b.sealed + size, sizeof tag);
  std::cout << nanoseconds << ' ' << tag;
  return authentic && std::equal(b.opened, b.opened + size, b.plaintext);
}

int serve() {
  static Buffers buffers;
  std::iota(std::begin(buffers.plaintext), std::end(buffers.plaintext), uint8_t{0});
  std::iota(std::begin(buffers.key), std::end(buffers.key), uint8_t{1});
  for (std::string cipher, command; std::cin >> cipher >> command; std::cout << '\n' << std::flush) {
    if (command == "list") {
      for (const std::string& name : implementations(cipher)) std::cout << name << ' ';
      continue;
    }
    std::string implementation;
    size_t size = 0;
    if (!(std::cin >> implementation >> size) || size > kMaxSize) return 2;
    if (!time_batch(*make_aead(cipher, implementation, buffers.key), command, size, buffers)) return 1;
  }
  return 0;
}

}  // namespace
}  // namespace twostep::bench

int main() { return twostep::bench::serve(); }
