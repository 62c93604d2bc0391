#include "net/proxy_protocol.h"

#include <set>

#include <gtest/gtest.h>

namespace twostep::net {
namespace {

RelayedEnds ends(std::string_view source, std::string_view destination) {
  return {{*IpAddress::parse(source), 50000}, {*IpAddress::parse(destination), 443}};
}

TEST(ProxyProtocol, HeadersReadBackOnlyOnceWhole) {
  using Ends = std::optional<RelayedEnds>;
  for (const Ends& sent : {Ends(ends("192.0.2.1", "192.0.2.2")), Ends(ends("2001:db8::1", "2001:db8::2")),
                           Ends(ends("192.0.2.1", "2001:db8::2")), Ends()}) {
    for (const bool v2 : {false, true}) {
      Buffer wire;
      v2 ? write_proxy_v2(sent, TlsDetails{.version = "1.3", .server_name = "a"}, wire)
         : write_proxy_v1(sent, wire);
      const size_t size = wire.size();
      for (size_t part = 0; part < size; ++part)
        EXPECT_EQ(parse_proxy_header(wire.bytes().first(part))->size, 0U);
      wire.append("\x16\x03\x01");
      const auto header = parse_proxy_header(wire.bytes());
      ASSERT_TRUE(header) << header.error();
      EXPECT_EQ(header->size, size);
      EXPECT_EQ(header->ends, sent);
    }
  }
}

TEST(ProxyProtocol, Version1IsTheSpecifiedLine) {
  Buffer wire;
  write_proxy_v1(ends("192.0.2.1", "192.0.2.2"), wire);
  EXPECT_EQ(as_text(wire.bytes()), "PROXY TCP4 192.0.2.1 192.0.2.2 50000 443\r\n");
}

TEST(ProxyProtocol, OnlyLocalMayHaveAnUndefinedFamilyOrTransport) {
  const std::set<int> defined = {0x00, 0x01, 0x02, 0x10, 0x11, 0x12, 0x20, 0x21, 0x22, 0x30, 0x31, 0x32};
  for (int transport = 0; transport <= 0xff; ++transport) {
    const auto accepts = [&](char command) {
      std::string header("\r\n\r\n\0\r\nQUIT\n", 12);
      header += {command, static_cast<char>(transport), 0, 36};
      return parse_proxy_header(as_bytes(header + std::string(36, '\0'))).has_value();
    };
    EXPECT_TRUE(accepts('\x20')) << transport;
    EXPECT_EQ(accepts('\x21'), defined.contains(transport)) << transport;
  }
}

TEST(ProxyProtocol, AnythingElseIsRefused) {
  for (const std::string& text : std::initializer_list<std::string>{
           "\x16", "GET /", "PROXY TCP4 192.0.2.1 192.0.2.2 1\r\n",
           "PROXY TCP4 192.0.2.1 192.0.2.2 1 65536\r\n", "PROXY TCP4 ::1 ::1 1 2\r\n",
           "PROXY UDP4 192.0.2.1 192.0.2.2 1 2\r\n", "PROXY TCP4 192.0.2.1 192.0.2.2 1 2 3\r\n",
           "PROXY " + std::string(200, 'x'), std::string("\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x02xx", 18),
           std::string("\r\n\r\n\0\r\nQUIT\n\x31", 13)}) {
    EXPECT_FALSE(parse_proxy_header(as_bytes(text))) << text;
  }
}

}  // namespace
}  // namespace twostep::net
