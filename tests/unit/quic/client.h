#pragma once

#include <map>
#include <set>
#include <string>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "quic/packet_header.h"
#include "tls/quic/packet_keys.h"

// A QUIC client that shares no packet code with ngtcp2, and seals whatever frames it is given.
namespace twostep::quic::rig {

/// RFC 9000 §16, always in four bytes.
inline std::string varints(std::initializer_list<uint64_t> values) {
  std::string out;
  for (const uint64_t value : values) {
    for (const int shift : {24, 16, 8, 0}) out += static_cast<char>((value | 0x8000'0000) >> shift);
  }
  return out;
}

/// A frame's type has one byte.
inline std::string frame(char type, std::initializer_list<uint64_t> values) { return type + varints(values); }

struct Reader {
  std::string_view take(size_t count) {
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    return taken;
  }

  uint64_t integer(size_t size) {
    uint64_t value = 0;
    for (const uint8_t byte : as_bytes(take(size))) value = value << 8 | byte;
    return value;
  }

  uint64_t varint() {
    const uint64_t first = integer(1);
    const size_t more = (size_t{1} << (first >> 6)) - 1;
    return (first & 0x3f) << (8 * more) | integer(more);
  }

  std::string_view rest;
};

/// One direction of one level, a packet at a time (RFC 9001 §5 and §6).
class Keys {
 public:
  struct Packet {
    uint64_t number;
    std::string frames;
  };

  Keys(const tls::PacketCipher& cipher, Bytes secret)
      : cipher_(cipher), secret_(as_text(secret)), header_key_(cipher.header_key(secret)) {}

  size_t updates() const { return updates_; }

  void update() {
    std::vector<uint8_t> next(secret_.size());
    tls::next_packet_secret(as_bytes(secret_), next);
    secret_ = as_text(next);
    key_ = cipher_.packet_key(next);
    iv_ = tls::packet_iv(next);
    ++updates_;
  }

  /// `header` ends with the packet number.
  std::string seal(const std::string& header, uint64_t number, const std::string& frames) const {
    std::vector<uint8_t> packet(header.begin(), header.end());
    packet.resize(header.size() + frames.size() + crypto::kTagSize);
    key_->seal(nonce(number), as_bytes(header), as_bytes(frames),
               MutableBytes(packet).subspan(header.size()));
    const size_t number_size = (packet[0] & 3U) + 1;
    const size_t start = header.size() - number_size;
    const crypto::Mask mask = mask_for(packet, start);
    packet[0] ^= mask[0];
    for (size_t i = 0; i < number_size; ++i) packet[start + i] ^= mask[1 + i];
    return std::string(as_text(packet));
  }

  /// The packet number begins at `start`. Packets must come in order, and key updates are followed.
  std::optional<Packet> open(Bytes packet, size_t start) {
    if (packet.size() < start + 4 + crypto::kSampleSize) return std::nullopt;
    const crypto::Mask mask = mask_for(packet, start);
    const auto flags = static_cast<uint8_t>(packet[0] ^ mask[0]);
    const size_t number_size = (flags & 3U) + 1;
    std::vector<uint8_t> header(packet.data(), &packet[start + number_size]);
    header[0] = flags;
    for (size_t i = 0; i < number_size; ++i) header[start + i] ^= mask[1 + i];
    // A number that was used before thus fails to open.
    const uint64_t low = Reader{as_text(header).substr(start)}.integer(number_size);
    const uint64_t number = expected_ + ((low - expected_) & ((uint64_t{1} << (8 * number_size)) - 1));
    if (flags < 0x80 && (flags >> 2 & 1U) != updates_ % 2) update();
    std::vector<uint8_t> frames(packet.size() - header.size() - crypto::kTagSize);
    if (!key_->open(nonce(number), header, packet.subspan(header.size()), frames)) return std::nullopt;
    expected_ = number + 1;
    return Packet{number, std::string(as_text(frames))};
  }

 private:
  tls::PacketIv nonce(uint64_t number) const {
    tls::PacketIv made = iv_;
    for (size_t i = 0; i < 8; ++i) made[made.size() - 1 - i] ^= static_cast<uint8_t>(number >> (8 * i));
    return made;
  }

  crypto::Mask mask_for(Bytes packet, size_t start) const {
    crypto::Mask mask = header_key_->mask(packet.subspan(start + 4).first<crypto::kSampleSize>());
    mask[0] = static_cast<uint8_t>(mask[0] & (packet[0] < 0x80 ? 0x1f : 0x0f));
    return mask;
  }

  tls::PacketCipher cipher_;
  std::string secret_;
  std::shared_ptr<const crypto::HeaderKey> header_key_;
  std::shared_ptr<const crypto::AeadKey> key_ = cipher_.packet_key(as_bytes(secret_));
  tls::PacketIv iv_ = tls::packet_iv(as_bytes(secret_));
  size_t updates_ = 0;
  uint64_t expected_ = 0;
};

class Client {
 public:
  using Level = ssl_encryption_level_t;
  static constexpr Level kInitial = ssl_encryption_initial;
  static constexpr Level kHandshake = ssl_encryption_handshake;
  static constexpr Level kApplication = ssl_encryption_application;
  static constexpr std::string_view kOwnId = "client";

  /// Transport parameters that allow 1 MiB in all and on each request, and three one-way streams.
  static std::string roomy() { return varints({4, 4, 1 << 20, 5, 4, 1 << 20, 7, 4, 1 << 16, 9, 4, 3}); }

  explicit Client(std::string parameters = roomy()) {
    static const bssl::UniquePtr<SSL_CTX> kContext(SSL_CTX_new(TLS_method()));
    static constexpr SSL_QUIC_METHOD kMethod = {set_secret<&Space::in>, set_secret<&Space::out>, add_messages,
                                                [](SSL*) { return 1; },
                                                [](SSL*, Level, uint8_t) { return 1; }};
    parameters += varints({15, kOwnId.size()}) + std::string(kOwnId);
    ssl_.reset(SSL_new(kContext.get()));
    SSL_set_app_data(ssl_.get(), this);
    SSL_set_quic_method(ssl_.get(), &kMethod);
    SSL_set_quic_use_legacy_codepoint(ssl_.get(), 0);
    SSL_set_quic_transport_params(ssl_.get(), as_bytes(parameters).data(), parameters.size());
    SSL_set_min_proto_version(ssl_.get(), TLS1_3_VERSION);
    SSL_set_alpn_protos(ssl_.get(), as_bytes("\2h3").data(), 3);
    SSL_connect(ssl_.get());
    begin_initials();
  }

  /// A datagram with one packet, or nothing while that level has no keys.
  std::string seal(Level level, std::string frames) {
    Space& space = spaces_[level];
    if (!space.out) return "";
    if (level == kInitial) frames.resize(std::max(frames.size(), kSmallestInitial));
    std::string header = static_cast<char>(0x43 | space.out->updates() % 2 << 2) + server_id_;
    if (level != kApplication) {
      header = (level == kInitial ? '\xc3' : '\xe3') + std::string("\0\0\0\1", 4) +
               static_cast<char>(server_id_.size()) + server_id_ + static_cast<char>(kOwnId.size()) +
               std::string(kOwnId) + (level == kInitial ? varints({token_.size()}) + token_ : "") +
               varints({4 + frames.size() + crypto::kTagSize});
    }
    for (const int shift : {24, 16, 8, 0}) header += static_cast<char>(space.next_number >> shift);
    return space.out->seal(header, space.next_number++, frames);
  }

  /// The frames that are due: acknowledgements, TLS messages and answers to challenges.
  std::string take_due(Level level) {
    Space& space = spaces_[level];
    std::string frames = acknowledge(std::exchange(space.unacknowledged, {}));
    if (const size_t unsent = space.messages.size() - space.sent; unsent != 0) {
      frames += frame(0x06, {space.sent, unsent}) + space.messages.substr(space.sent);
      space.sent += unsent;
    }
    return level == kApplication ? frames + std::exchange(answers_, {}) : frames;
  }

  /// The frame that goes on with a stream.
  std::string write(uint64_t stream, const std::string& data, bool ends) {
    const size_t offset = std::exchange(written_[stream], written_[stream] + data.size());
    return frame(ends ? 0x0f : 0x0e, {stream, offset, data.size()}) + data;
  }

  /// Checks a datagram of the server's, and acts on it if it `arrives`. False if a packet cannot be opened,
  /// or if a stream's bytes differ from those sent before.
  [[nodiscard]] bool receive(Bytes datagram, bool arrives) {
    for (Reader reader{as_text(datagram)}; !reader.rest.empty();) {
      const Bytes rest = as_bytes(reader.rest);
      const auto [level, size] = read_header(reader);
      if (level == kRetry) return true;
      const size_t start = rest.size() - reader.rest.size();
      Space& space = spaces_[level];
      const Bytes sealed = rest.first(start + reader.take(size).size());
      if (!space.in) continue;  // The server's keys come before ours.
      const auto packet = level == kApplication ? open_short(sealed) : space.in->open(sealed, start);
      if (!packet || !read_frames(level, {packet->frames}, arrives)) return false;
      if (arrives) space.unacknowledged.insert(packet->number);
      if (space.out && space.out->updates() < space.in->updates()) space.out->update();
    }
    return true;
  }

  /// The packets that have not been acknowledged never will be.
  void lose_packets() { spaces_[kApplication].unacknowledged.clear(); }

  void update_keys() {
    Space& space = spaces_[kApplication];
    if (space.in && space.out && space.in->updates() == space.out->updates()) space.out->update();
  }

  size_t server_key_updates() const { return spaces_[kApplication].in->updates(); }
  const std::string& server_id() const { return server_id_; }

  std::map<uint64_t, std::string> streams;  // All that the server has sent.
  std::optional<uint64_t> close_code;

 private:
  static constexpr Level kRetry = ssl_encryption_early_data;

  struct Space {
    std::optional<Keys> in, out;
    uint64_t next_number = 0;
    std::set<uint64_t, std::greater<>> unacknowledged;
    std::string messages;
    size_t sent = 0;
    size_t read = 0;
  };

  static Client& of(SSL* ssl) { return *static_cast<Client*>(SSL_get_app_data(ssl)); }

  template <std::optional<Keys> Space::* kKeys>
  static int set_secret(SSL* ssl, Level level, const SSL_CIPHER* suite, const uint8_t* secret, size_t size) {
    const crypto::Cipher cipher = crypto::kCiphers[SSL_CIPHER_get_protocol_id(suite) - 0x1301];
    (of(ssl).spaces_[level].*kKeys).emplace(with_boringssl(cipher), Bytes(secret, size));
    return 1;
  }

  static int add_messages(SSL* ssl, Level level, const uint8_t* data, size_t size) {
    of(ssl).spaces_[level].messages += as_text({data, size});
    return 1;
  }

  static tls::PacketCipher with_boringssl(crypto::Cipher cipher) {
    return {cipher, {.engine = tls::Engine::kBoringSsl}};
  }

  static std::string acknowledge(const std::set<uint64_t, std::greater<>>& numbers) {
    if (numbers.empty()) return "";
    std::string ranges;
    size_t gaps = 0;
    uint64_t top = *numbers.begin();
    uint64_t bottom = top + 1;
    for (const uint64_t number : numbers) {
      if (number + 1 != bottom) {
        ranges += varints({top - bottom, bottom - number - 2});
        top = number;
        ++gaps;
      }
      bottom = number;
    }
    return frame(0x02, {*numbers.begin(), 0, gaps}) + ranges + varints({top - bottom});
  }

  void begin_initials() {
    const tls::InitialSecrets secrets(as_bytes(server_id_));
    spaces_[kInitial].in.emplace(with_boringssl(crypto::Cipher::kAes128Gcm), secrets.server);
    spaces_[kInitial].out.emplace(with_boringssl(crypto::Cipher::kAes128Gcm), secrets.client);
    spaces_[kInitial].sent = 0;
  }

  /// Reads up to the packet number, and returns how many bytes are left of the packet.
  std::pair<Level, size_t> read_header(Reader& reader) {
    const uint64_t type = reader.integer(1) >> 4 | 4;
    if (type < 8) return {kApplication, reader.rest.size()};
    reader.take(4 + 1 + kOwnId.size());
    server_id_ = reader.take(reader.integer(1));
    if (type == 0xf) {
      token_ = reader.take(reader.rest.size() - crypto::kTagSize);
      begin_initials();
      return {kRetry, 0};
    }
    if (type == 0xc) reader.take(reader.varint());
    return {type == 0xc ? kInitial : kHandshake, reader.varint()};
  }

  /// The frames that we were given to send may have issued IDs of any size.
  std::optional<Keys::Packet> open_short(Bytes packet) {
    for (size_t tried = 0; tried <= ConnectionId::kLongest; ++tried) {
      Keys keys = *spaces_[kApplication].in;
      auto opened = keys.open(packet, 1 + (kOwnId.size() + tried) % (ConnectionId::kLongest + 1));
      if (!opened) continue;
      spaces_[kApplication].in = keys;
      return opened;
    }
    return std::nullopt;
  }

  /// RFC 9000 §19, for the frames that the server has a use for.
  bool read_frames(Level level, Reader reader, bool arrives) {
    const auto skip = [&](uint64_t count) {
      for (; count != 0; --count) reader.varint();
    };
    while (!reader.rest.empty()) {
      switch (const uint64_t type = reader.varint()) {
        case 0x00:
        case 0x01:
        case 0x1e: break;
        case 0x02:
          skip(2);
          skip(2 * reader.varint() + 1);
          break;
        case 0x04: skip(3); break;
        case 0x05:
        case 0x11:
        case 0x15: skip(2); break;
        case 0x06: read_messages(level, reader); break;
        case 0x10:
        case 0x12:
        case 0x13:
        case 0x14:
        case 0x19: skip(1); break;
        case 0x18:
          skip(2);
          reader.take(reader.integer(1) + 16);
          break;
        case 0x1a:
          if (const std::string challenge(reader.take(8)); arrives) answers_ += '\x1b' + challenge;
          break;
        case 0x1b: reader.take(8); break;
        case 0x1c:
        case 0x1d: close_code = reader.varint(); return true;
        default:
          if (type >> 3 != 1 || !read_stream(type, reader)) return false;
      }
    }
    return true;
  }

  void read_messages(Level level, Reader& reader) {
    const uint64_t offset = reader.varint();
    const Bytes messages = as_bytes(reader.take(reader.varint()));
    if (level == kApplication || offset != spaces_[level].read) return;
    spaces_[level].read += messages.size();
    if (SSL_provide_quic_data(ssl_.get(), level, messages.data(), messages.size())) SSL_connect(ssl_.get());
    ERR_clear_error();
  }

  bool read_stream(uint64_t type, Reader& reader) {
    std::string& stream = streams[reader.varint()];
    const uint64_t offset = (type & 4) != 0 ? reader.varint() : 0;
    const std::string_view data = reader.take((type & 2) != 0 ? reader.varint() : reader.rest.size());
    if (offset > stream.size()) return false;
    stream += data.substr(std::min(data.size(), stream.size() - offset));
    return stream.compare(offset, data.size(), data) == 0;
  }

  bssl::UniquePtr<SSL> ssl_;
  std::array<Space, 4> spaces_;  // By level.
  std::string server_id_ = "a server";
  std::string token_;
  std::string answers_;
  std::map<uint64_t, size_t> written_;
};

}  // namespace twostep::quic::rig
