#pragma once

#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "base/file.h"
#include "base/temp_folder.h"
#include "config/load.h"
#include "tls/cert/self_signed.h"
#include "tls/cert/test_crl.h"
#include "tls/ech/key_file.h"
#include "tls/ticket/secret_file.h"

namespace twostep::config {

inline std::string joined(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

inline std::string source_file(const std::string& path) {
  return read_file(TWOSTEP_SOURCE_DIR "/" + path, 1 << 20).value();
}

/// A folder with every file that the examples name.
class Site : public testing::Test {
 protected:
  Site() {
    const tls::PemPair pair = tls::make_self_signed({.names = {"example.test"}});
    for (const char* name : {"fullchain.pem", "clients.pem", "internal.pem", "proxy.pem"})
      folder_.write(name, pair.cert);
    for (const char* name : {"privkey.pem", "proxy.key"}) folder_.write(name, pair.key);
    for (const char* name : {"site.pem", "certs/example.test.pem"}) folder_.write(name, pair.cert + pair.key);
    for (const char* name : {"clients.crl", "internal.crl"}) folder_.write(name, tls::make_crl(pair));
    folder_.write("ticket.key", tls::TicketSecrets{tls::TicketSecret::random()}.to_text());
    folder_.write("ech.key", tls::EchKeyFile::generate("example.test")->to_text());
    folder_.write("eab.key", "c2VjcmV0\n");
    folder_.write("affinity.key", "0123456789abcdef\n");
    folder_.write("shop.site.yaml", "");
    folder_.write("passphrase.txt", "secret\n");
    folder_.write("ocsp.der", "");  // Only a warning.
    folder_.write("down.html", "<p>Back soon</p>\n");
    folder_.write("webroot/index.html", "");
    folder_.write("uploads/.keep", "");
  }

  Loaded load(std::string_view yaml) const { return load_text(yaml, folder_.path(), "t.yaml"); }

  /// The configuration, which must be valid.
  std::shared_ptr<const Config> valid(std::string_view yaml) const {
    const Loaded loaded = load(yaml);
    if (!loaded.config) throw std::runtime_error(joined(loaded.errors) + "in\n" + std::string(yaml));
    return loaded.config;
  }

  /// A valid file, but for one line of keys added to each of these places.
  struct Parts {
    std::string_view top;       // Line 1.
    std::string_view listener;  // Line 3.
    std::string_view route;     // Line 7.
    std::string_view tls;       // Line 10.
    std::string_view upstream;  // Line 14.
  };
  static std::string file_with(const Parts& parts) {
    return fmt::format(R"({}
listeners:
  - {}
    address: 127.0.0.1:443
    upstream: app
    routes:
      - {}
        deny: []
tls:
  {}
  certificates: [{{cert: site.pem}}]
upstreams:
  app:
    {}
    servers: [127.0.0.1:8080]
)",
                       parts.top, parts.listener, parts.route, parts.tls, parts.upstream);
  }

  TempFolder folder_;
};

}  // namespace twostep::config
