#include "net/proxy_protocol.h"

#include <algorithm>
#include <array>

#include <openssl/bytestring.h>

#include "base/text.h"

namespace twostep::net {
namespace {

using namespace std::string_view_literals;

constexpr auto kV1Signature = "PROXY "sv;
constexpr size_t kV1LongestLine = 107;
constexpr auto kV2Signature = "\r\n\r\n\0\r\nQUIT\n"sv;

enum : uint8_t { kV2Local = 0x20, kV2Proxy = 0x21 };
enum : uint8_t { kUnspecified = 0x00, kTcp4 = 0x11, kTcp6 = 0x21 };
enum : uint8_t { kAlpn = 0x01, kAuthority = 0x02, kSsl = 0x20, kSslVersion, kSslCommonName, kSslCipher };
enum : uint8_t { kClientTls = 1, kCertificateOnConnection = 2, kCertificateInSession = 4 };

bool could_start_with(std::string_view text, std::string_view signature) {
  return signature.starts_with(text.substr(0, signature.size()));
}

std::optional<Endpoint> parse_v1_endpoint(std::string_view address, std::string_view port_text, bool v6) {
  const auto ip = IpAddress::parse(address);
  const auto port = parse_number<uint16_t>(port_text);
  const bool written_as_v6 = address.find(':') != std::string_view::npos;
  if (!ip || written_as_v6 != v6 || !port) return std::nullopt;
  return Endpoint{*ip, *port};
}

Result<ProxyHeader> parse_v1(std::string_view text) {
  const size_t length = text.substr(0, kV1LongestLine).find("\r\n");
  if (length == std::string_view::npos) {
    if (text.size() < kV1LongestLine) return ProxyHeader{};
    return fail("the PROXY line is too long");
  }
  std::string_view rest = text.substr(0, length).substr(kV1Signature.size());
  std::array<std::string_view, 5> words;
  for (auto& word : words) {
    word = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  if (words[0] == "UNKNOWN") return ProxyHeader{.size = length + 2};
  const bool v6 = words[0] == "TCP6";
  const auto source = parse_v1_endpoint(words[1], words[3], v6);
  const auto destination = parse_v1_endpoint(words[2], words[4], v6);
  if ((!v6 && words[0] != "TCP4") || !source || !destination || !rest.empty()) {
    return fail("the PROXY line is malformed");
  }
  return ProxyHeader{.size = length + 2, .ends = RelayedEnds{*source, *destination}};
}

/// The high half names the address family and the low half the transport protocol.
bool is_defined_transport(uint8_t transport) {
  constexpr uint8_t kLastFamily = 3;    // AF_UNIX.
  constexpr uint8_t kLastProtocol = 2;  // DGRAM.
  return (transport >> 4) <= kLastFamily && (transport & 0x0f) <= kLastProtocol;
}

bool read_ip(CBS& cursor, bool v6, IpAddress& ip) {
  if (v6) return CBS_copy_bytes(&cursor, ip.bytes.data(), ip.bytes.size()) != 0;
  std::array<uint8_t, 4> octets{};
  if (!CBS_copy_bytes(&cursor, octets.data(), octets.size())) return false;
  ip = IpAddress::from_v4(octets);
  return true;
}

Result<ProxyHeader> parse_v2(Bytes input) {
  CBS cursor;
  CBS body;
  uint8_t command = 0;
  uint8_t transport = 0;
  CBS_init(&cursor, input.data(), input.size());
  if (!CBS_skip(&cursor, kV2Signature.size()) || !CBS_get_u8(&cursor, &command)) return ProxyHeader{};
  if (command != kV2Local && command != kV2Proxy) return fail("the PROXY header has an unknown command");
  if (!CBS_get_u8(&cursor, &transport)) return ProxyHeader{};
  // The specification has a receiver accept LOCAL whatever this byte says.
  if (command == kV2Proxy && !is_defined_transport(transport)) {
    return fail("the PROXY header has an unknown address family or transport protocol");
  }
  if (!CBS_get_u16_length_prefixed(&cursor, &body)) return ProxyHeader{};

  ProxyHeader header{.size = input.size() - CBS_len(&cursor)};
  if (command == kV2Local || (transport != kTcp4 && transport != kTcp6)) return header;
  auto& [source, destination] = header.ends.emplace();
  if (!read_ip(body, transport == kTcp6, source.ip) || !read_ip(body, transport == kTcp6, destination.ip) ||
      !CBS_get_u16(&body, &source.port) || !CBS_get_u16(&body, &destination.port)) {
    return fail("the PROXY header is too short for its addresses");
  }
  return header;
}

bool is_v4(const RelayedEnds& ends) { return ends.source.ip.is_v4() && ends.destination.ip.is_v4(); }

void append_u16(std::string& out, size_t value) {
  out += {static_cast<char>(value >> 8), static_cast<char>(value)};
}

void append_value(std::string& out, uint8_t type, std::string_view value) {
  // The cap keeps the whole header within its 16-bit length, whatever a certificate says.
  constexpr size_t kLongestValue = 8192;
  if (value.empty() || value.size() > kLongestValue) return;
  out += static_cast<char>(type);
  append_u16(out, value.size());
  out += value;
}

void append_tls(std::string& out, const TlsDetails& tls) {
  uint8_t flags = kClientTls;
  if (tls.client_certificate) flags |= kCertificateInSession;
  if (tls.client_certificate && !tls.resumed) flags |= kCertificateOnConnection;
  // The 32-bit "verify" field is zero only for a certificate that was presented and verified.
  std::string ssl{static_cast<char>(flags), 0, 0, 0, static_cast<char>(!tls.client_certificate)};
  append_value(ssl, kSslVersion, fmt::format("TLSv{}", tls.version));
  append_value(ssl, kSslCommonName, tls.client_common_name);
  append_value(ssl, kSslCipher, tls.suite);
  append_value(out, kAlpn, tls.alpn);
  append_value(out, kAuthority, tls.server_name);
  append_value(out, kSsl, ssl);
}

}  // namespace

Result<ProxyHeader> parse_proxy_header(Bytes input) {
  if (could_start_with(as_text(input), kV1Signature)) return parse_v1(as_text(input));
  if (could_start_with(as_text(input), kV2Signature)) return parse_v2(input);
  return fail("no PROXY header, which proxy_protocol.from demands of this peer");
}

void write_proxy_v1(const std::optional<RelayedEnds>& ends, Buffer& out) {
  if (!ends) return out.append("PROXY UNKNOWN\r\n");
  const bool v4 = is_v4(*ends);
  const auto text = [v4](const IpAddress& ip) {
    return (!v4 && ip.is_v4() ? "::ffff:" : "") + ip.to_string();
  };
  out.append(fmt::format("PROXY TCP{} {} {} {} {}\r\n", v4 ? 4 : 6, text(ends->source.ip),
                         text(ends->destination.ip), ends->source.port, ends->destination.port));
}

void write_proxy_v2(const std::optional<RelayedEnds>& ends, const std::optional<TlsDetails>& tls,
                    Buffer& out) {
  uint8_t transport = kUnspecified;
  std::string body;
  if (ends) {
    transport = is_v4(*ends) ? kTcp4 : kTcp6;
    const size_t ip_size = transport == kTcp4 ? 4 : 16;
    body += as_text(Bytes(ends->source.ip.bytes).last(ip_size));
    body += as_text(Bytes(ends->destination.ip.bytes).last(ip_size));
    append_u16(body, ends->source.port);
    append_u16(body, ends->destination.port);
  }
  if (tls) append_tls(body, *tls);

  std::string header(kV2Signature);
  header += {static_cast<char>(ends || tls ? kV2Proxy : kV2Local), static_cast<char>(transport)};
  append_u16(header, body.size());
  out.append(header + body);
}

}  // namespace twostep::net
