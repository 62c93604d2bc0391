#include "config/acme.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/file.h"
#include "base/text.h"
#include "config/addresses.h"
#include "config/scalars.h"
#include "config/sections/sections.h"
#include "config/tls_settings.h"
#include "http/url.h"
#include "tls/base64.h"

namespace twostep::config {
namespace {

constexpr size_t kLargestKeyFile = 4096;

Result<std::string> parse_acme_name(std::string_view text) {
  if (text.find('*') != std::string_view::npos) {
    return fail(
        "{} is a wildcard, which takes the DNS-01 challenge; get it with certbot or cert-manager and list it "
        "under "
        "certificates, or use on_demand",
        quote(text));
  }
  return parse_host(text).map([](const std::string& host) {
    const std::optional<IpAddress> ip = IpAddress::parse(host);
    return ip ? ip->to_string() : host;
  });
}

std::vector<std::string> read_acme_names(const Value& value) {
  std::vector<std::string> names;
  for (const Value& word : value.words_if_any()) {
    std::string name;
    if (word.read(name, parse_acme_name) && std::ranges::count(names, name) == 0)
      names.push_back(std::move(name));
  }
  return names;
}

Result<std::string> parse_email(std::string_view text) {
  if (starts_with_ignoring_case(text, "mailto:")) text.remove_prefix(7);
  const size_t at = text.find('@');
  const auto plain = [](char c) { return c > ' ' && c <= '~' && c != ',' && c != '<' && c != '?'; };
  if (at != 0 && at != std::string_view::npos && std::ranges::all_of(text, plain) &&
      parse_host(text.substr(at + 1)))
    return std::string(text);
  return fail("{} is not one email address; write it as ops@example.com", quote(text));
}

Result<std::string> parse_directory(std::string_view text) {
  if (const auto url = http::Url::parse(text); url && url->secure) return std::string(text);
  return fail("{} is not an https URL; write the authority's directory, such as {}", quote(text),
              Acme::kLetsEncrypt);
}

Result<std::string> parse_ask(std::string_view text) {
  if (http::Url::parse(text)) return std::string(text);
  return fail("{} is not an http or https URL; write one such as http://127.0.0.1:9000/allowed", quote(text));
}

Result<std::string> as_written(std::string_view text) { return std::string(text); }

std::string default_storage() {
  constexpr const char* kParent = "/var/lib/twostep";
  std::string system = fmt::format("{}/acme-state", kParent);
  const char* state = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  if (geteuid() != 0 && access(system.c_str(), W_OK) != 0 && access(kParent, W_OK) != 0) {
    if (state != nullptr && *state == '/') return fmt::format("{}/twostep/acme-state", state);
    if (home != nullptr && *home == '/') return fmt::format("{}/.local/state/twostep/acme-state", home);
  }
  return system;
}

void read_storage(const Value& section, const Value& value, std::string& storage) {
  storage = default_storage();
  value.read(storage, [&](std::string_view written) -> Result<std::string> {
    std::string path = value.resolve(written);
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    if (access((path + '/').c_str(), F_OK) == 0 || errno != ENOTDIR) return path;
    return fail("{} is not a folder; name a folder, which twostep makes if it is missing", path);
  });
  value.reading().output_folders.push_back({storage, value ? value.at() : section.at()});
}

/// Authorities hand the key out in base64url (RFC 8555 §7.3.4), and a few in plain Base64.
Result<std::string> load_mac_key(const std::string& path) {
  return read_text_file(path, kLargestKeyFile).and_then([&](std::string_view text) -> Result<std::string> {
    std::string encoded(trim(text));
    std::ranges::replace(encoded, '-', '+');
    std::ranges::replace(encoded, '_', '/');
    encoded.append(-encoded.size() % 4, '=');
    std::string key(encoded.size(), '\0');
    size_t size = 0;
    if (encoded.empty() || !EVP_DecodeBase64(reinterpret_cast<uint8_t*>(key.data()), &size, key.size(),
                                             as_bytes(encoded).data(), encoded.size())) {
      return fail("{} is not one line of base64url; put in it just the HMAC key that the authority gave you",
                  path);
    }
    return key.substr(0, size);
  });
}

std::optional<Acme::ExternalAccount> read_external_account(const Value& value) {
  if (!value || value.is_off()) return std::nullopt;
  Acme::ExternalAccount account;
  Section section(value);
  section.require("id", "kid-1").read(account.id, as_written);
  if (const Value file = section.require("key_file", "eab.key"); file.read_file_path(account.key_path))
    account.key = file.take(load_mac_key(account.key_path)).value_or("");
  return account;
}

void read_on_demand(const Value& value, std::string& ask) {
  if (!value || value.is_off()) return;
  if (value.is_on()) {
    return value.error(
        "on_demand needs an address that approves each name, or anyone could use up your orders; write "
        "on_demand: "
        "{{ask: \"http://127.0.0.1:9000/allowed\"}}");
  }
  Section(value).require("ask", "\"http://127.0.0.1:9000/allowed\"").read(ask, parse_ask);
}

void read_terms(const Value& value) {
  if (bool accepted = false; value.read(accepted, parse_flag) && !accepted)
    value.error(
        "an authority issues nothing unless you accept its terms of service; read them, and write true");
}

}  // namespace

std::shared_ptr<const Acme> read_acme(const Value& value) {
  if (value.is_off()) return nullptr;
  auto acme = std::make_shared<Acme>();
  Section section(value);
  const Value names = section["names"];
  const Value on_demand = section["on_demand"];
  acme->names = read_acme_names(names);
  read_on_demand(on_demand, acme->ask);
  read_terms(section.require("accept_terms", "true"));
  section["email"].read(acme->email, parse_email);
  section["directory"].read(acme->directory, parse_directory);
  if (const Value ca = section["ca"]; ca.read_file_path(acme->ca_path))
    acme->tls.ca = load_authorities(ca, acme->ca_path);
  read_storage(value, section["storage"], acme->storage);
  section["profile"].read(acme->profile, as_written);
  acme->external_account = read_external_account(section["external_account"]);
  if (const Value orders = section["orders"]) {
    Section keys(orders);
    acme->orders = read_rate(keys);
  }
  for (const std::string& name : acme->names) {
    if (acme->directory == Acme::kLetsEncrypt && !is_public_name(name) && !IpAddress::parse(name))
      names.warn(
          "Let's Encrypt will not issue for {}; write a public name, or a private authority's directory",
          name);
  }
  if (acme->names.empty() && acme->ask.empty() && value.reading().errors.empty())
    value.error("acme has nothing to get a certificate for; add names: [example.com], or on_demand");
  return acme;
}

void warn_of_names_in_files(const Value& acme, const CertificateSettings& settings) {
  if (settings.acme == nullptr) return;
  for (const std::string& name : settings.acme->names) {
    if (const tls::Credential* file = settings.file_for(name, WallClock::now())) {
      acme.warn(
          "the certificate in {} wins for {}, so none is ordered; remove it from certificates to use ACME",
          file->files().cert, name);
    }
  }
}

}  // namespace twostep::config
