#include "tls/policy/cipher_list.h"

#include <gtest/gtest.h>
#include <openssl/ssl.h>

#include "tls/policy/key_exchange.h"

namespace twostep::tls {
namespace {

using enum Version;

std::string joined(const std::vector<ParsedCiphers::Remark>& remarks) {
  std::string text;
  for (const auto& remark : remarks) text += remark.text + "\n";
  return text;
}

/// The list in canonical form, or else its errors.
std::string parsed(std::string_view text, Version version = kTls12) {
  const ParsedCiphers result = parse_ciphers(text, version);
  return result.errors.empty() ? result.list.to_string() : joined(result.errors);
}

std::string errors(std::string_view text, Version version = kTls12) {
  return joined(parse_ciphers(text, version).errors);
}
std::string warnings(std::string_view text) { return joined(parse_ciphers(text, kTls12).warnings); }

#define EXPECT_HOLDS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

TEST(Suites, AreWhatBoringSslCallsThem) {
  for (const Suite& suite : all_suites()) {
    const SSL_CIPHER* cipher = SSL_get_cipher_by_value(suite.id);
    ASSERT_NE(cipher, nullptr) << suite.name;
    EXPECT_EQ(suite.name, SSL_CIPHER_standard_name(cipher));
    if (suite.version() == kTls12) {
      EXPECT_EQ(suite.openssl_name, SSL_CIPHER_get_name(cipher));
    }
    constexpr int kCiphers[kBulkCount] = {NID_aes_128_gcm, NID_aes_256_gcm, NID_chacha20_poly1305, NID_undef};
    EXPECT_EQ(kCiphers[static_cast<size_t>(suite.bulk)],
              SSL_CIPHER_is_aead(cipher) ? SSL_CIPHER_get_cipher_nid(cipher) : NID_undef);
    EXPECT_EQ(suite.exchange == Exchange::kStaticRsa, SSL_CIPHER_get_kx_nid(cipher) == NID_kx_rsa);
    EXPECT_EQ(suite.exchange == Exchange::kEcdheEcdsa, SSL_CIPHER_get_auth_nid(cipher) == NID_auth_ecdsa);
  }
}

TEST(CipherList, DefaultsAreAsDocumentedAndDrawNoWarning) {
  const std::string tls12 =
      "[ECDHE-ECDSA-AES128-GCM-SHA256|ECDHE-ECDSA-CHACHA20-POLY1305|ECDHE-RSA-AES128-GCM-SHA256|"
      "ECDHE-RSA-CHACHA20-POLY1305]:ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384";
  const std::string tls13 = "[TLS_AES_128_GCM_SHA256|TLS_CHACHA20_POLY1305_SHA256]:TLS_AES_256_GCM_SHA384";
  for (const auto& [version, text] : {std::pair(kTls12, tls12), std::pair(kTls13, tls13)}) {
    const ParsedCiphers result = parse_ciphers(text, version);
    EXPECT_EQ(result.list, CipherList::defaults(version));
    EXPECT_EQ(result.list.to_string(), text);
    EXPECT_EQ(joined(result.warnings), "");
  }
}

TEST(CipherList, TakesAnyCaseNamingAndSeparator) {
  for (const char* text :
       {"ecdhe-rsa-aes128-gcm-sha256, ecdhe-rsa-chacha20-poly1305",
        "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 tls_ecdhe_rsa_with_chacha20_poly1305_sha256",
        "'ECDHE-RSA-AES128-GCM-SHA256:\r\n\tTLS_ECDHE_RSA_WITH_CHACHA20_POLY1305';",
        ":ECDHE-RSA-AES128-GCM-SHA256::ECDHE-RSA-CHACHA20-POLY1305:ECDHE-RSA-AES128-GCM-SHA256:"}) {
    EXPECT_EQ(parsed(text), "ECDHE-RSA-AES128-GCM-SHA256:ECDHE-RSA-CHACHA20-POLY1305") << text;
  }
}

TEST(CipherList, AppliesOperatorsAsOpenSslDoes) {
  EXPECT_EQ(parsed("ecdhe+aesgcm+ecdsa:!aNULL:!MD5"),
            "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384");
  EXPECT_EQ(parsed("!CBC:ECDSA+AES128"), "ECDHE-ECDSA-AES128-GCM-SHA256");
  EXPECT_EQ(parsed("RSA+AES128:-CBC:AES128-SHA"), "AES128-GCM-SHA256:AES128-SHA");
  EXPECT_EQ(parsed("RSA+AES128:!CBC:AES128-SHA"), "AES128-GCM-SHA256");
  EXPECT_EQ(parsed("RSA+AES128:+AESGCM"), "AES128-SHA:AES128-GCM-SHA256");
  EXPECT_EQ(parsed("RSA+AESGCM:@STRENGTH"), "AES256-GCM-SHA384:AES128-GCM-SHA256");
  EXPECT_EQ(parsed("[ECDSA+AESGCM | ECDSA+CHACHA20]:!AES256"),
            "[ECDHE-ECDSA-AES128-GCM-SHA256|ECDHE-ECDSA-CHACHA20-POLY1305]");
  EXPECT_EQ(parsed("[AES128|CHACHA20]", kTls13), "[TLS_AES_128_GCM_SHA256|TLS_CHACHA20_POLY1305_SHA256]");
  EXPECT_EQ(parsed("ECDHE+AESGCM:!kECDHe"), parsed("ECDHE+AESGCM"));
}

TEST(CipherList, MovedSuitesLeaveTheirGroupTogether) {
  for (const auto& [text, same] : {std::pair("[AES128|CHACHA20]:+AES128", "CHACHA20:AES128"),
                                   {"[AES128|CHACHA20]:@STRENGTH", "CHACHA20:AES128"},
                                   {"[AES128|CHACHA20|AES256]:+AESGCM", "CHACHA20:[AES128|AES256]"},
                                   {"[AES128|CHACHA20]:AES256:+AESGCM", "CHACHA20:AES128:AES256"},
                                   {"[AES128|CHACHA20]:+AES128:AES256", "CHACHA20:AES128:AES256"},
                                   {"[AES128|CHACHA20|@STRENGTH|AES256]", "[CHACHA20|AES128|AES256]"}}) {
    EXPECT_EQ(errors(text, kTls13), "");
    EXPECT_EQ(parsed(text, kTls13), parsed(same, kTls13)) << text;
  }
}

TEST(CipherList, TakesMozillasListAndNamesWhatItDrops) {
  const std::string kept =
      "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384:"
      "ECDHE-RSA-AES256-GCM-SHA384:ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305";
  const std::string text =
      kept + ":DHE-RSA-AES128-GCM-SHA256:DHE-RSA-AES256-GCM-SHA384:DHE-RSA-CHACHA20-POLY1305";
  EXPECT_EQ(parsed(text), kept);
  EXPECT_HOLDS(warnings(text),
               "ignoring DHE-RSA-AES128-GCM-SHA256, DHE-RSA-AES256-GCM-SHA384, DHE-RSA-CHACHA20");
  EXPECT_HOLDS(warnings(text), "no TLS 1.2 group mixes");
}

TEST(CipherList, TakesCloudflaresList) {
  const std::string group =
      "[ECDHE-ECDSA-AES128-GCM-SHA256|ECDHE-ECDSA-CHACHA20-POLY1305|ECDHE-RSA-AES128-GCM-SHA256|ECDHE-RSA-"
      "CHACHA20-POLY1305]";
  const std::string text = group + ":ECDHE+AES128:RSA+AES128:ECDHE+AES256:RSA+AES256:ECDHE+3DES:RSA+3DES";
  EXPECT_EQ(parsed(text),
            group +
                ":ECDHE-ECDSA-AES128-SHA:ECDHE-RSA-AES128-SHA:AES128-GCM-SHA256:AES128-SHA:"
                "ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384:ECDHE-ECDSA-AES256-SHA:"
                "ECDHE-RSA-AES256-SHA:AES256-GCM-SHA384:AES256-SHA");
  EXPECT_HOLDS(warnings(text), "ignoring ECDHE+3DES, RSA+3DES");
  EXPECT_HOLDS(warnings(text), "static RSA has no forward secrecy");
}

TEST(CipherList, RealNamesThatAreNotAvailableOnlyWarn) {
  for (const std::string name :
       {"ECDHE-ECDSA-AES128-CCM8", "ECDHE-RSA-AES256-SHA384", "AES256-SHA256", "DES-CBC3-SHA",
        "EDH-RSA-DES-CBC3-SHA", "PSK-AES128-CBC-SHA", "ECDHE-ARIA128-GCM-SHA256", "RC4-MD5",
        "TLS_AES_128_CCM_8_SHA256", "EDH+AESGCM", "TLS_DHE_RSA_WITH_AES_256_GCM_SHA384",
        "TLS_RSA_WITH_3DES_EDE_CBC_SHA", "@SECLEVEL=2", "ECDHE-RSA-CHACHA20-POLY1305-OLD",
        "EECDH+CHACHA20-draft"}) {
    EXPECT_EQ(parsed("ECDHE-RSA-AES128-GCM-SHA256:" + name), "ECDHE-RSA-AES128-GCM-SHA256");
    EXPECT_HOLDS(warnings("ECDHE-RSA-AES128-GCM-SHA256:" + name), "ignoring " + name + ":");
  }
  EXPECT_HOLDS(warnings("ECDHE:ECDHE-RSA-CHACHA20-POLY1305-D"), "draft");
  EXPECT_EQ(parsed("DEFAULT@SECLEVEL=1"), parsed("HIGH"));
}

TEST(CipherList, TyposAreErrorsWithARemedy) {
  EXPECT_EQ(errors("ECDHE-RSA-AES128-GCM"),
            "unknown cipher \"ECDHE-RSA-AES128-GCM\"; did you mean ECDHE-RSA-AES128-GCM-SHA256?\n");
  EXPECT_HOLDS(errors("ECDHE+AESGMC"), "did you mean AESGCM?");
  EXPECT_HOLDS(errors("ECDHE:!aNUL"), "did you mean aNULL?");
  for (const char* text : {"ECDHE-RSA-AES128-GCM-SHA384", "ECDHE-AES128-GCM-SHA256", "DHE-RSA-AES128-GCM",
                           "ECDHE+", "!", "@STRONG", "@SECLEVEL=", "[AES128|CHACHA20", "AES128]",
                           "AES128|CHACHA20", "[[AES128]]", "[AES128|!CBC]"}) {
    EXPECT_NE(errors(std::string("ECDHE:") + text), "") << text;
  }
  EXPECT_EQ(parse_ciphers("typo:ECDHE:another", kTls12).errors.size(), 2);
}

TEST(CipherList, AnEmptyResultIsAnError) {
  for (const char* text :
       {"", " : ", "[]", "DHE+AESGCM", "ECDHE:!ALL", "3DES:PSK", "TLS_AES_128_GCM_SHA256"}) {
    EXPECT_HOLDS(errors(text), "leaves no TLS 1.2 suite");
  }
}

TEST(CipherList, KeepsTheVersionsApart) {
  const ParsedCiphers result =
      parse_ciphers("[TLS_AES_256_GCM_SHA384|TLS_CHACHA20_POLY1305_SHA256]:ECDSA+CHACHA20", kTls12);
  EXPECT_EQ(result.list.to_string(), "ECDHE-ECDSA-CHACHA20-POLY1305");
  EXPECT_EQ(result.tls13.to_string(), "[TLS_AES_256_GCM_SHA384|TLS_CHACHA20_POLY1305_SHA256]");
  EXPECT_TRUE(parse_ciphers("ALL", kTls12).tls13.empty());
  EXPECT_HOLDS(warnings("ECDHE:!TLS_AES_128_GCM_SHA256"), "set ciphers_tls13");
  EXPECT_HOLDS(errors("ECDHE-RSA-AES128-GCM-SHA256", kTls13), "move it to ciphers");
}

TEST(CipherList, ANestedListIsOneGroupAndRemarksNameTheirItem) {
  std::vector<CipherItem> items = {std::vector<std::string>{"AES128", "CHACHA20"}, "AES256"};
  EXPECT_EQ(parse_ciphers(items, kTls13).list, CipherList::defaults(kTls13));
  items.emplace_back("AES512");
  const ParsedCiphers result = parse_ciphers(items, kTls13);
  ASSERT_EQ(result.errors.size(), 1);
  EXPECT_EQ(result.errors[0].item, 2);
}

TEST(KeyExchanges, AreKnownByTheirUsualNames) {
  EXPECT_EQ(parse_key_exchange("x25519"), KeyExchange::kX25519);
  EXPECT_EQ(parse_key_exchange("prime256v1"), KeyExchange::kP256);
  EXPECT_HOLDS(parse_key_exchange("").error(), "X25519, P-256, P-384, P-521");
#ifdef SSL_GROUP_X25519_MLKEM768
  EXPECT_EQ(join_names(default_key_exchanges(), ":"), "X25519MLKEM768:X25519:P-256:P-384");
#else
  EXPECT_EQ(join_names(default_key_exchanges(), ":"), "X25519:P-256:P-384");
  EXPECT_HOLDS(parse_key_exchange("X25519MLKEM768").error(), "this BoringSSL lacks");
#endif
}

}  // namespace
}  // namespace twostep::tls
