#include "tls/policy/fingerprint.h"

#include <map>

#include <gtest/gtest.h>
#include <openssl/ssl.h>

#include "tls/policy/wire.h"

namespace twostep::tls {
namespace {

using namespace std::string_literals;

std::string ja4(const Codes& suites, const std::map<uint16_t, std::string, std::greater<>>& extensions) {
  const std::string suite_bytes = encode(suites);
  std::string extension_bytes;
  for (const auto& [type, body] : extensions) extension_bytes += encode({type}) + with_length(body);
  SSL_CLIENT_HELLO hello{};
  hello.version = TLS1_2_VERSION;
  hello.cipher_suites = reinterpret_cast<const uint8_t*>(suite_bytes.data());
  hello.cipher_suites_len = suite_bytes.size();
  hello.extensions = reinterpret_cast<const uint8_t*>(extension_bytes.data());
  hello.extensions_len = extension_bytes.size();
  return std::string(Fingerprint::of(Offer::of(hello)).text());
}

TEST(Ja4, TheSpecificationsExampleWithGrease) {
  std::map<uint16_t, std::string, std::greater<>> extensions = {
      {0x0010, with_length("\x02h2\x08http/1.1")},
      {0x002b, "\x06" + encode({0x7a7a, 0x0303, 0x0304})},
      {0x000d, with_length(encode({0x0403, 0x0804, 0x0401, 0x0503, 0x0805, 0x0501, 0x0806, 0x0601}))}};
  for (const int type : {0x1a1a, 0x001b, 0x0000, 0x0033, 0x4469, 0x0017, 0x002d, 0x0005, 0x0023, 0x0012,
                         0xff01, 0x000b, 0x000a, 0x0015}) {
    extensions[static_cast<uint16_t>(type)];
  }
  const Codes suites = {0x0a0a, 0x1301, 0x1302, 0x1303, 0xc02b, 0xc02f, 0xc02c, 0xc030,
                        0xcca9, 0xcca8, 0xc013, 0xc014, 0x009c, 0x009d, 0x002f, 0x0035};
  EXPECT_EQ(ja4(suites, extensions), "t13d1516h2_8daaf6152771_e5627efa2ab1");
  extensions[0x000d] = "";
  EXPECT_EQ(ja4(suites, extensions), "t13d1516h2_8daaf6152771_6d807ffa2a79");
}

TEST(Ja4, OddHellosKeepItsShape) {
  EXPECT_EQ(Fingerprint().text(), "");
  EXPECT_EQ(ja4({}, {}), "t12i000000_000000000000_000000000000");
  EXPECT_EQ(ja4(Codes(300, 1), {{57, ""}, {0x002b, "\x01"}}).substr(0, 10), "q00i990200");
  const std::pair<std::string, const char*> protocols[] = {{"\x01\xAB", "ab"},
                                                           {"\x02\x30\xAB", "3b"},
                                                           {"\x04\x30\xAB\xCD\x31", "01"},
                                                           {"\x01x", "xx"},
                                                           {"\0"s, "00"}};
  for (const auto& [list, code] : protocols)
    EXPECT_EQ(ja4({}, {{0x0010, with_length(list)}}).substr(8, 2), code);
}

TEST(Ja4, IsReadAsPeopleTypeIt) {
  EXPECT_EQ(Fingerprint::parse("T13D1516h2_8DAAF6152771_E5627EFA2AB1")->text(),
            "t13d1516h2_8daaf6152771_e5627efa2ab1");
  for (const char* wrong : {"", "t13d1516h2_8daaf6152771", "x13d1516h2_8daaf6152771_e5627efa2ab1",
                            "t13d1516h2_8daaf6152771_e5627efa2abg", "cd08e31494f9531f560d64c695473da9"}) {
    EXPECT_FALSE(Fingerprint::parse(wrong)) << wrong;
  }
}

TEST(Ja4, MatchesItsClientWhetherOrNotItResumes) {
  const auto offer = [](Codes extensions) {
    return Offer{.versions = {0x0304},
                 .suites = {0x1301},
                 .signature_algorithms = {0x0403},
                 .extensions = std::move(extensions)};
  };
  const auto matches = [](const Offer& listed, const Offer& seen) {
    return Fingerprint::of(listed).matches(seen, Fingerprint::of(seen));
  };
  const Offer first = offer({10, 13, 21, 35, 43});
  const Offer resuming = offer({10, 13, 41, 42, 43});
  EXPECT_TRUE(matches(first, resuming));
  EXPECT_TRUE(matches(resuming, first));
  EXPECT_FALSE(matches(first, offer({10, 13, 21, 23, 43})));
  Offer other = resuming;
  other.signature_algorithms = {0x0804};
  EXPECT_FALSE(matches(first, other));
}

}  // namespace
}  // namespace twostep::tls
