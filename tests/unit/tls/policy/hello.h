#pragma once

#include <string>

#include "tls/policy/wire.h"
#include "tls/server/handshake.h"

namespace twostep::tls::fixture {

inline constexpr uint16_t kAes128 = 0x1301;
inline constexpr uint16_t kAes256 = 0x1302;
inline constexpr uint16_t kChaCha = 0x1303;
inline constexpr uint16_t kEcdsaAes128 = 0xC02B;
inline constexpr uint16_t kEcdsaAes256 = 0xC02C;
inline constexpr uint16_t kEcdsaChaCha = 0xCCA9;
inline constexpr uint16_t kEcdsaCbc = 0xC009;
inline constexpr uint16_t kRsaAes128 = 0xC02F;
inline constexpr uint16_t kRsaChaCha = 0xCCA8;
inline constexpr uint16_t kStaticRsaAes128 = 0x009C;
inline constexpr uint16_t kDheChaCha = 0xCCAA;
inline constexpr uint16_t kDraftChaCha = 0xCC14;
inline constexpr uint16_t kGrease = 0x7A7A;

/// A hello made to order.
struct Hello {
  Version version = Version::kTls12;
  Codes suites = {kRsaAes128, kEcdsaAes128};
  Codes groups = {29, 23};
  Codes signatures = {0x0804, 0x0403};
  size_t padding = 0;
  std::string name;       // For SNI.
  std::string protocols;  // As ALPN has them.

  std::string message() const {
    std::string extensions = encode({10}) + with_length(with_length(encode(groups))) + encode({13}) +
                             with_length(with_length(encode(signatures))) + encode({21}) +
                             with_length(std::string(padding, '\0'));
    if (version == Version::kTls13) extensions += encode({43, 3}) + "\x02\x03\x04" + encode({51, 2, 0});
    if (!name.empty()) extensions += encode({0}) + with_length(with_length('\0' + with_length(name)));
    if (!protocols.empty()) extensions += encode({16}) + with_length(with_length(protocols));
    const std::string body = "\x03\x03" + std::string(32, 'r') + '\0' + with_length(encode(suites)) +
                             encode({0x0100}) + with_length(extensions);
    return encode({0x0100}) + with_length(body);
  }

  std::string records(size_t size = kMaxRecordPlaintext) const {
    const std::string whole = message();
    std::string wire;
    for (size_t start = 0; start < whole.size(); start += size)
      wire += "\x16\x03\x01" + with_length(whole.substr(start, size));
    return wire;
  }
};

}  // namespace twostep::tls::fixture
