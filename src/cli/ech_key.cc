#include <cerrno>
#include <cstdio>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/secret_file.h"
#include "tls/base64.h"
#include "tls/ech/key_file.h"

namespace twostep::cli {
namespace {

using tls::EchKeyFile;

/// Standard output gets the record alone, so that a script can hand it to a name server.
int print_https_record(const SecretFile& file, const EchKeyFile& keys) {
  const std::string record =
      fmt::format("@ 300 IN HTTPS 1 . ech={}\n", tls::base64(as_bytes(keys.current().config_list())));
  const std::string public_name = keys.public_names().front();
  if (public_name.find('.') == std::string::npos) {
    fmt::print(stderr, "warning: Go's clients refuse a public name without a dot, such as {}\n", public_name);
  }
  fmt::print(stderr,
             "Once every server has this file as tls.ech.key_file, and a certificate for {},\n"
             "publish this record for each site, with the site's name in place of @:\n",
             public_name);
  if (std::fputs(record.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return kSuccess;
  return file.complain(kFailure, fmt::format("cannot print the record: {}; use --show", error_text(errno)));
}

int create_ech_key(const SecretFile& file, const std::optional<std::string>& public_name) {
  if (!public_name) {
    return file.complain(
        kBadUsage, "a new key needs --public-name NAME; for a file that exists, use --rotate or --show");
  }
  const Result<EchKeyFile> keys = EchKeyFile::generate(*public_name);
  if (!keys) return file.complain(kBadUsage, keys.error());
  const int status = file.create(keys->to_text(), "use --rotate to add a key, or --show to print its record");
  return status == kSuccess ? print_https_record(file, *keys) : status;
}

int rotate_ech_key(const SecretFile& file, const EchKeyOptions& options) {
  std::optional<EchKeyFile> keys;
  const int status = file.replace([&] {
    return EchKeyFile::load(options.path)
        .and_then([&](const EchKeyFile& old) {
          return old.rotated(options.public_name.value_or(old.public_names().front()));
        })
        .map([&](EchKeyFile&& rotated) { return keys.emplace(std::move(rotated)).to_text(); });
  });
  return status == kSuccess ? print_https_record(file, *keys) : status;
}

}  // namespace

int ech_key(const EchKeyOptions& options) {
  const SecretFile file("ech-key", options.path);
  if (options.rotate) return rotate_ech_key(file, options);
  if (!options.show) return create_ech_key(file, options.public_name);
  const Result<EchKeyFile> keys = EchKeyFile::load(options.path);
  return keys ? print_https_record(file, *keys) : file.complain(kBadUsage, keys.error());
}

}  // namespace twostep::cli
