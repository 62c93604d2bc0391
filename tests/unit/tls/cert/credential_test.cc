// Files made by real tools, chains and OCSP are tested in e2e/test_certificate_files.py and test_ocsp.py.

#include "tls/cert/credential.h"

#include <zlib.h>

#include <algorithm>
#include <random>

#include <brotli/decode.h>
#include <gmock/gmock.h>
#include <openssl/err.h>

#include "tls/cert/authorities.h"
#include "tls/cert/ca_bundle.h"
#include "tls/cert/compression.h"
#include "tls/cert/ocsp.h"
#include "tls/cert/support.h"
#include "tls/cert/test_key.h"

namespace twostep::tls::cert_test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string on_one_line(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return text;
}

TEST(Credential, AWildcardStandsForExactlyOneLabel) {
  const CredentialPtr credential = site({.names = {"*.Example.test", "Other.test", "::1"}});
  for (const char* host : {"a.example.test", "other.test", "::1"})
    EXPECT_TRUE(credential->covers(host)) << host;
  for (const char* host :
       {"example.test", ".example.test", "a.b.example.test", "aexample.test", "a.other.test", ""}) {
    EXPECT_FALSE(credential->covers(host)) << host;
  }
}

TEST(Credential, DescribesNamesKeyAndExpiry) {
  const CredentialPtr credential =
      site({.names = {"a.test", "127.0.0.1"}, .not_before = WallTime(24h), .lifetime = 90min});
  EXPECT_EQ(credential->describe(), "a.test, 127.0.0.1 (ECDSA P-256, expires 1970-01-02 01:30 UTC)");
}

TEST(Credential, MayLastUntilTheYear9999) {
  const CredentialPtr credential = site({.not_before = WallTime(), .lifetime = 253'402'300'799s});
  EXPECT_TRUE(credential->valid_at(WallClock::now()));
  EXPECT_EQ(format_date(credential->not_after()), "9999-12-31 23:59 UTC");
}

TEST(Credential, DropsNamesThatWouldDisturbATerminal) {
  EXPECT_EQ(site({.names = {"a.test", "\x1b[2J", std::string("b.test\0.c.test", 14)}})->names(),
            std::vector<std::string>{"a.test"});
}

TEST(Credential, WithholdsAStapleFromItsNextUpdateOn) {
  const CredentialPtr credential = site({});
  const WallTime now(1000h);
  credential->set_staple(std::make_shared<Staple>(Staple{"response", to_date(now), to_date(now + 1h)}));
  EXPECT_NE(credential->staple(now + 1h - 1s), nullptr);
  EXPECT_EQ(credential->staple(now + 1h), nullptr);
}

TEST(Credential, NeverLoadsAFileThatStopsInsideABlock) {
  const PemPair pair = make_self_signed();
  const std::string issuer = make_self_signed().cert;
  for (size_t size = std::string_view("-----BEGIN ").size(); size < issuer.size() - 1; ++size) {
    EXPECT_FALSE(Credential::from_pem(pair.key + pair.cert + issuer.substr(0, size))) << size;
  }
}

TEST(Credential, ReportsABlockWhoseBeginLineIsDamaged) {
  const Folder folder;
  const PemPair pair = make_self_signed();
  const std::string rest = pair.cert.substr(pair.cert.find('\n'));
  for (const std::string& damaged : {"-----BEGIN CERTIFICATE----" + rest, "----BEGIN CERTIFICATE-----" + rest,
                                     "-----BEGIN CERTIFICAT-----" + rest, rest,
                                     std::string("-----BEGIN CERT\n"), std::string("-----BEGIN CERT")}) {
    SCOPED_TRACE(damaged);
    std::vector<std::string> warnings;
    const std::string path = folder.write("site.pem", damaged + pair.cert + pair.key);
    EXPECT_TRUE(Credential::load({.cert = path}, WallClock::now(), warnings));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(path + " is skipped")));
    EXPECT_THAT(authorities_in(damaged + pair.cert).value()->damage(), HasSubstr("is skipped"));
    // Where the block was needed, its loss is the error.
    for (const std::string& others : {pair.key, pair.cert, make_self_signed().cert + pair.key}) {
      const Result<CredentialPtr> credential = Credential::from_pem(damaged + others);
      ASSERT_FALSE(credential);
      EXPECT_THAT(credential.error(), HasSubstr("is skipped"));
    }
  }
  EXPECT_THAT(authorities_in("# Ours\r\n\r\n-----BEGIN CERT\r\n" + pair.cert).value()->damage(),
              HasSubstr("line 3 "));
}

TEST(Credential, OpensAnOldFormatKeyThatLostItsLineBreaks) {
  const TestKey key;
  for (const EVP_CIPHER* cipher : {EVP_aes_256_cbc(), EVP_des_ede3_cbc()}) {
    const std::string intact = key.pem(cipher);
    std::string joined = intact;
    std::erase(joined, '\n');
    for (const std::string& pem : {intact, on_one_line(intact), joined}) {
      Material material;
      EXPECT_TRUE(material.add(pem, {"site.key", "secret"}));
      EXPECT_EQ(material.keys().size(), 1u) << pem;
    }
  }
}

TEST(CaBundle, ACommentReachesToTheEndOfItsLine) {
  const std::string kept = make_self_signed().cert;
  const std::string comment = " # " + on_one_line(make_self_signed().cert + make_self_signed().cert);
  const auto bundle = authorities_in(comment + "\n" + on_one_line(kept)).value();
  EXPECT_EQ(bundle->digest(), authorities_in(kept).value()->digest());
  EXPECT_EQ(bundle->damage(), "");
}

TEST(Credential, DamagedInputLeavesNoErrorForAHandshakeToFind) {
  const std::string pem = site_pem({});
  const CredentialPtr credential = Credential::from_pem(pem).value();
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = pem;
    damaged[random() % damaged.size()] = "Aaz09+/-:#\n"[random() % 11];
    refused += Credential::from_pem(damaged) ? 0 : 1;
    EXPECT_EQ(check_ocsp_response(*credential, credential->leaf().first(random() % 200), {}).staple, nullptr);
    ASSERT_EQ(ERR_peek_error(), 0u) << damaged;
  }
  EXPECT_GT(refused, 300);
}

TEST(CaBundle, DigestFollowsTheSetOfCertificates) {
  const std::string a = make_self_signed().cert;
  const std::string b = make_self_signed().cert;
  const auto digest = [](const std::string& pem) { return authorities_in(pem).value()->digest(); };
  EXPECT_EQ(digest(a + b), digest("Ours:\n" + b + a + b));
  EXPECT_NE(digest(a + b), digest(a));
  EXPECT_NE(digest(a), digest(b));
  EXPECT_FALSE(authorities_in(make_self_signed().key));
}

size_t compressed_size = 0;

template <uint16_t Algorithm>
int decompress(SSL* /*ssl*/, CRYPTO_BUFFER** out, size_t size, const uint8_t* in, size_t in_size) {
  uint8_t* data = nullptr;
  *out = CRYPTO_BUFFER_alloc(&data, size);
  compressed_size = in_size;
  return Algorithm == TLSEXT_cert_compression_zlib
             ? uncompress(data, &size, in, in_size) == Z_OK
             : BrotliDecoderDecompress(in_size, in, &size, data) == BROTLI_DECODER_RESULT_SUCCESS;
}

/// The cache must tell apart two sites, and one site before and after its staple changes.
void expect_compression(uint16_t algorithm, ssl_cert_decompression_func_t decompressor) {
  const auto server = new_context();
  const auto client = new_context();
  ASSERT_TRUE(enable_certificate_compression(server.get()));
  ASSERT_TRUE(SSL_CTX_add_cert_compression_alg(client.get(), algorithm, nullptr, decompressor));
  SSL_CTX_enable_ocsp_stapling(client.get());
  const CredentialPtr a = site({});
  const CredentialPtr b = site({});
  for (const auto& [credential, fill] : {std::pair(a, 'x'), {b, 'x'}, {a, 'x'}, {a, 'y'}}) {
    const std::string staple(1000, fill);
    credential->set_staple(std::make_shared<Staple>(Staple{staple, {}, Date::max()}));
    compressed_size = 0;
    const Pair pair(client.get(), server.get(), *credential);
    ASSERT_TRUE(pair.connect());
    EXPECT_GT(compressed_size, 0u);
    EXPECT_LT(compressed_size, staple.size());
    const CRYPTO_BUFFER* leaf = sk_CRYPTO_BUFFER_value(SSL_get0_peer_certificates(pair.client.get()), 0);
    EXPECT_EQ(as_text(bytes_of(leaf)), as_text(credential->leaf()));
    const uint8_t* received = nullptr;
    size_t size = 0;
    SSL_get0_ocsp_response(pair.client.get(), &received, &size);
    EXPECT_EQ(as_text({received, size}), staple);
  }
}

TEST(CertificateCompression, Brotli) {
  expect_compression(TLSEXT_cert_compression_brotli, decompress<TLSEXT_cert_compression_brotli>);
}
TEST(CertificateCompression, Zlib) {
  expect_compression(TLSEXT_cert_compression_zlib, decompress<TLSEXT_cert_compression_zlib>);
}

}  // namespace
}  // namespace twostep::tls::cert_test
