#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include <gtest/gtest.h>
#include <openssl/ssl.h>

#include "tls/cert/self_signed.h"

namespace twostep::tls::cert_test {

/// A temporary folder.
class Folder {
 public:
  Folder() : path_(testing::TempDir() + "twostep-XXXXXX") { EXPECT_NE(mkdtemp(path_.data()), nullptr); }
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

  /// Replaces the file with a new one, and returns its path.
  std::string write(const std::string& name, const std::string& contents) const {
    std::ofstream(path_ + "/draft", std::ios::binary) << contents;
    std::filesystem::rename(path_ + "/draft", path_ + "/" + name);
    return path_ + "/" + name;
  }

 private:
  std::string path_;
};

inline std::string site_pem(const SelfSignedOptions& options) {
  const PemPair pair = make_self_signed(options);
  return pair.cert + pair.key;
}

inline CredentialPtr site(const SelfSignedOptions& options) {
  return Credential::from_pem(site_pem(options)).value();
}

inline bssl::UniquePtr<SSL_CTX> new_context() { return bssl::UniquePtr<SSL_CTX>(SSL_CTX_new(TLS_method())); }

/// BoringSSL's client and server, joined in memory.
struct Pair {
  Pair(SSL_CTX* client_context, SSL_CTX* server_context, const Credential& credential)
      : client(SSL_new(client_context)), server(SSL_new(server_context)) {
    BIO* near = nullptr;
    BIO* far = nullptr;
    EXPECT_TRUE(BIO_new_bio_pair(&near, 0, &far, 0));
    SSL_set_bio(client.get(), near, near);
    SSL_set_bio(server.get(), far, far);
    SSL_set_connect_state(client.get());
    SSL_set_accept_state(server.get());
    EXPECT_TRUE(credential.install(server.get(), WallClock::now()));
  }

  /// Ends with a byte from the server, which brings its tickets along.
  bool connect() const {
    for (int flight = 0; flight < 3; ++flight) {
      SSL_do_handshake(client.get());
      SSL_do_handshake(server.get());
    }
    char byte = 0;
    return SSL_write(server.get(), &byte, 1) == 1 && SSL_read(client.get(), &byte, 1) == 1;
  }

  bssl::UniquePtr<SSL> client;
  bssl::UniquePtr<SSL> server;
};

}  // namespace twostep::tls::cert_test
