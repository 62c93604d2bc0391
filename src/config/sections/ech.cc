#include <algorithm>

#include "base/file_stamp.h"
#include "config/sections/sections.h"
#include "config/tls_settings.h"
#include "tls/ech/key_file.h"

namespace twostep::config {
namespace {

bool directory_has_certificate(const std::string& directory, std::string_view host) {
  const auto has_file = [&](std::string_view prefix, std::string_view name) {
    return FileStamp::of(fmt::format("{}/{}{}.pem", directory, prefix, name)).exists();
  };
  const size_t dot = host.find('.');
  return has_file("", host) || (dot != std::string_view::npos && has_file("_", host.substr(dot)));
}

bool has_certificate_for(const CertificateSettings& certificates, std::string_view host) {
  const auto covers = [&](const tls::CredentialPtr& credential) { return credential->covers(host); };
  const Acme* acme = certificates.acme.get();
  return std::ranges::any_of(certificates.credentials, covers) ||
         (acme != nullptr && (!acme->ask.empty() || std::ranges::count(acme->names, host) > 0)) ||
         (!certificates.directory.empty() && directory_has_certificate(certificates.directory, host));
}

}  // namespace

std::optional<EchSettings> read_ech(const Value& value) {
  if (value.is_off()) return std::nullopt;
  if (value.is(YamlNode::Kind::kScalar)) {
    value.error("ech must be off or a map such as {{key_file: ech.key}}; `twostep ech-key` makes the file");
    return std::nullopt;
  }
  EchSettings settings;
  Section section(value);
  // The keys are not kept, since those that are rotated out of the file must be forgotten.
  if (const Value path = section.require("key_file", "ech.key"); path.read_file_path(settings.key_file)) {
    if (const auto file = path.take(tls::EchKeyFile::load(settings.key_file)))
      settings.public_names = file->public_names();
  }
  return settings;
}

void warn_of_uncovered_public_names(const Value& listener, const TlsSettings& settings) {
  if (!settings.ech) return;
  for (const std::string& name : settings.ech->public_names) {
    if (has_certificate_for(*settings.certificates, name)) continue;
    listener.warn(
        "no certificate of this listener is for {}, the public name in {}, so a client with a stale ECH key "
        "cannot get the current one and fails; add a certificate for that name",
        name, settings.ech->key_file);
  }
}

}  // namespace twostep::config
