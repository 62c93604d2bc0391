#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <unordered_set>

#include "base/text.h"
#include "config/addresses.h"
#include "config/scalars.h"
#include "config/sections/sections.h"
#include "config/tls_settings.h"

namespace twostep::config {
namespace {

std::vector<tls::CredentialPtr> read_certificates(const Value& value, TlsSettings& settings) {
  const std::vector<Value> entries = value.maps("{cert: fullchain.pem, key: privkey.pem}");
  settings.has_list =
      !entries.empty() || !(value.is(YamlNode::Kind::kList) || value.is(YamlNode::Kind::kNull));
  std::vector<tls::CredentialPtr> credentials;
  for (const Value& entry : entries) {
    Section section(entry);
    const Value cert = section.require("cert", "fullchain.pem");
    if (auto credential = read_credential(section, cert, section["ocsp_file"])) {
      credentials.push_back(std::move(credential));
    }
  }
  return credentials;
}

std::string read_directory(const Value& value) {
  std::string path;
  if (!value.is_off() && value.read_folder_path(path) && access((path + "/.").c_str(), X_OK) != 0) {
    value.error("{}: cannot enter the folder {}: {}; give this user access to it", value.key(), path,
                error_text(errno));
  }
  return path;
}

void read_store(Section& section, TlsSettings& settings) {
  const Value list = section["certificates"];
  const Value directory = section["certificate_directory"];
  const Value cache = section["certificate_cache"];
  const Value acme = section["acme"];
  if (!list && !directory && !cache && !acme) return;
  auto own = std::make_shared<CertificateSettings>(*settings.certificates);
  if (list) own->credentials = read_certificates(list, settings);
  if (directory) {
    own->directory = read_directory(directory);
    settings.has_directory = !directory.is_off();
  }
  cache.read(own->cache_size, Count{1, 100'000'000});
  if (acme) {
    own->acme = read_acme(acme);
    warn_of_names_in_files(acme, *own);
  }
  settings.certificates = std::move(own);
}

std::vector<HostSettings> read_hosts(const Value& value) {
  std::vector<HostSettings> hosts;
  std::unordered_set<std::string> seen;
  const auto parse_new_name = [&](std::string_view text) -> Result<std::string> {
    auto name = parse_server_name(text);
    if (name && !seen.insert(*name).second) return fail("{} is already listed; keep it in one entry", *name);
    return name;
  };
  for (const Value& entry : value.maps("{names: [example.com]}")) {
    Section section(entry);
    HostSettings& host = hosts.emplace_back();
    const Value names = section.require("names", "[example.com]");
    host.names = Value::read_each<std::string>(names.words("list the host names that this entry is for"),
                                               parse_new_name);
    read_policy(section, host.policy);
  }
  return hosts;
}

void read_policies(const Value& value, Section& section, TlsSettings& settings) {
  const auto inherited_auth = std::exchange(settings.policy.client_auth, std::nullopt);
  read_policy(section, settings.policy);
  const bool own_auth = settings.policy.client_auth.has_value();
  if (!own_auth) settings.policy.client_auth = inherited_auth;

  if (const Value hosts = section["hosts"]) {
    settings.hosts = read_hosts(hosts);
    return;
  }
  // A client chooses its SNI name, so an inherited entry would be a way around this listener's own rule.
  for (const HostSettings& host : settings.hosts) {
    if (own_auth && settings.policy.client_auth->loaded && host.policy.client_auth && !host.names.empty()) {
      value.warn(
          "the top-level hosts entry for {} overrides this listener's client_auth; add hosts: [] here to "
          "prevent that",
          host.names[0]);
    }
  }
}

/// Also takes OpenSSL's list of groups, as nginx and HAProxy do.
std::vector<tls::KeyExchange> read_key_exchanges(const Value& value) {
  constexpr std::string_view kRemedy = "write [X25519, P-256], or remove the key";
  const std::vector<Value> words = value.words(kRemedy, ":/");
  std::vector<tls::KeyExchange> exchanges;
  size_t ignored = 0;
  for (const Value& word : words) {
    const tls::GroupTerm term = tls::parse_group_term(word.text().value_or(""));
    if (term.kind == tls::GroupTerm::Kind::kDefaults && words.size() == 1)
      return tls::default_key_exchanges();
    if (term.kind == tls::GroupTerm::Kind::kIgnored) {
      word.warn("ignoring {}: no such key exchange is available", quote(term.name));
      ++ignored;
    } else if (const auto exchange = word.take(tls::parse_key_exchange(term.name))) {
      if (std::ranges::count(exchanges, *exchange) > 0) {
        word.error("{}: {} is listed twice; keep one", word.key(), tls::name(*exchange));
      }
      exchanges.push_back(*exchange);
    }
  }
  if (ignored > 0 && ignored == words.size()) value.error("the list leaves no key exchange; {}", kRemedy);
  return exchanges;
}

constexpr Size kRecordSize{1, tls::kMaxRecordPlaintext};

void read_record_size(const Value& value, tls::Sizing& sizing) {
  value.read(sizing.mode, [&](std::string_view text) -> Result<tls::SizingMode> {
    if (equals_ignoring_case(text, "dynamic")) return tls::SizingMode::kDynamic;
    if (equals_ignoring_case(text, "stepped")) return tls::SizingMode::kStepped;
    const auto size = kRecordSize(text);
    if (!size)
      return fail("unknown value {}; write dynamic, stepped or {} to {} bytes", quote(text), kRecordSize.min,
                  kRecordSize.max);
    sizing.fixed_size = *size;
    return tls::SizingMode::kFixed;
  });
}

void read_record_steps(const Value& value, tls::Sizing& sizing) {
  if (!value) return;
  sizing = {.mode = sizing.mode, .fixed_size = sizing.fixed_size};
  Section section(value);
  if (const Value sizes = section["sizes"]) {
    sizing.step_sizes = Value::read_each<size_t>(sizes.some_items("write [1369, 4229]"), kRecordSize);
    if (!std::ranges::is_sorted(sizing.step_sizes)) sizes.error("the sizes shrink; list the smallest first");
  }
  section["records"].read(sizing.records_per_step, Count{1, 1'000'000});
  section["idle_reset"].read(sizing.idle_reset, Time{});
}

Result<std::chrono::seconds> parse_rotation(std::string_view text) {
  const auto duration = Time{.min = std::chrono::seconds(1), .max = std::chrono::days(7)}(text);
  if (!duration) return tl::unexpected(duration.error());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(*duration);
  if (seconds != *duration) return fail("{} has a fraction of a second; write whole seconds", quote(text));
  return seconds;
}

void read_tickets(const Value& value, TlsSettings& settings) {
  settings.tickets.reset();
  if (value.is_off()) return;
  tls::TicketOptions& options = settings.tickets.emplace();
  if (value.is_on()) return;
  Section section(value);
  section["rotate"].read(options.rotate, parse_rotation);
  // The secrets are not kept, since those that are rotated out of the file must be forgotten.
  if (const Value secret = section["secret_file"]; secret.read_file_path(options.secret_file)) {
    secret.take(tls::TicketSecrets::load(options.secret_file));
  }
}

}  // namespace

Result<std::string> parse_server_name(std::string_view text) {
  auto name = parse_host_pattern(text);
  if (name && IpAddress::parse(*name))
    return fail("clients send no IP address as a server name; write a host name");
  return name;
}

tls::CredentialPtr read_credential(Section& section, const Value& cert,
                                   const std::optional<Value>& ocsp_file) {
  tls::CredentialFiles files;
  const auto read_optional = [](const Value& path, std::string& out) {
    return !path || path.read_file_path(out);
  };
  bool found = cert.read_file_path(files.cert);
  found &= read_optional(section["key"], files.key);
  found &= read_optional(section["passphrase_file"], files.passphrase_file);
  found &= !ocsp_file || read_optional(*ocsp_file, files.ocsp_file);
  if (!found) return nullptr;

  std::vector<std::string> warnings;
  const auto credential = tls::Credential::load(files, WallClock::now(), warnings);
  for (const std::string& warning : warnings) cert.warn("{}", warning);
  if (!credential) cert.error("{}", credential.error());
  return credential.value_or(nullptr);
}

void read_tls(const Value& value, TlsSettings& settings) {
  Section section(value);
  read_store(section, settings);
  read_policies(value, section, settings);
  if (const Value leanings = section["leanings"]) settings.leanings = read_leanings(leanings);
  if (const Value exchanges = section["key_exchanges"])
    settings.key_exchanges = read_key_exchanges(exchanges);
  section["record_engine"].choose(settings.records.engine, kEngineNames);
  read_record_size(section["record_size"], settings.records.sizing);
  read_record_steps(section["record_steps"], settings.records.sizing);
  if (const Value tickets = section["tickets"]) read_tickets(tickets, settings);
  if (const Value ech = section["ech"]) settings.ech = read_ech(ech);
}

}  // namespace twostep::config
