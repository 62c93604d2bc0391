#include <algorithm>

#include "base/text.h"
#include "config/machine.h"
#include "config/scalars.h"
#include "config/sections/sections.h"
#include "config/tls_settings.h"
#include "crypto/aead.h"

namespace twostep::config {
namespace {

constexpr size_t kMaxWorkers = 1024;

Result<size_t> parse_workers(std::string_view text) {
  if (equals_ignoring_case(text, "auto")) return std::min(usable_cpus(), kMaxWorkers);
  return Count{1, kMaxWorkers}(text).map_error([](const std::string& error) { return error + ", or auto"; });
}

void read_user(const Value& value, Config& config, std::optional<Account>& account) {
  value.read(account, Account::find);
  if (account) config.user = *value.text();
}

void warn_of_unreadable_inputs(Reading& reading, const Account& account, std::string_view user) {
  const auto warn = [&](const Input& input, const std::optional<std::string>& obstacle) {
    if (!obstacle) return;
    reading.warnings.add(
        input.at,
        fmt::format(
            "the user {} cannot read {}, so reloads and renewals will fail; give that user access to {}",
            user, input.path, *obstacle));
  };
  for (const Input& input : reading.inputs) warn(input, account.obstacle_to_reading(input.path));
  for (const Input& folder : reading.listed_folders) warn(folder, account.obstacle_to_listing(folder.path));
}

void warn_of_unwritable_folders(Reading& reading, const Account& account) {
  for (const Input& folder : reading.output_folders) {
    if (const auto obstacle = account.obstacle_to_filling(folder.path)) {
      reading.warnings.add(
          folder.at, fmt::format("the serving user cannot write in {}, so no certificate can be stored; "
                                 "make {} and give it to that user, or name another storage",
                                 *obstacle, folder.path));
    }
  }
}

std::vector<std::shared_ptr<const Acme>> acme_sections(const std::vector<Listener>& listeners) {
  std::vector<std::shared_ptr<const Acme>> sections;
  for (const Listener& listener : listeners) {
    const auto acme = listener.tls ? listener.tls->certificates->acme : nullptr;
    if (acme && std::ranges::count(sections, acme) == 0) sections.push_back(acme);
  }
  return sections;
}

/// `usable` has the fastest first.
template <typename Kernel>
Result<const Kernel*> parse_kernel(std::span<const Kernel* const> usable, std::string_view text) {
  if (equals_ignoring_case(text, "auto")) return usable.front();
  std::vector<std::string_view> names = {"auto"};
  for (const Kernel* kernel : usable) {
    if (equals_ignoring_case(text, names.emplace_back(crypto::name(*kernel)))) return kernel;
  }
  return fail("this CPU has no kernel {}; write {}", quote(text), alternatives(names));
}

void read_kernels(const Value& value, Config& config) {
  Section section(value);
  const Value aes = section["aes_gcm"];
  const Value chacha = section["chacha20_poly1305"];
  for (const crypto::Cipher cipher : crypto::kCiphers) {
    const crypto::Kernel*& kernel = config.kernels[static_cast<size_t>(cipher)];
    kernel = crypto::kernels(cipher).front();
    (cipher == crypto::Cipher::kChaCha20Poly1305 ? chacha : aes).read(kernel, [&](std::string_view text) {
      return parse_kernel(crypto::kernels(cipher), text);
    });
  }
  config.rsa_kernel = crypto::rsa_kernels().front();
  section["rsa"].read(config.rsa_kernel,
                      [](std::string_view text) { return parse_kernel(crypto::rsa_kernels(), text); });
}

void read_top_timeouts(const Value& value, Config& config) {
  Section section(value);
  read_timeouts(section, config.timeouts);
  section["shutdown_delay"].read(config.shutdown_delay, Time{.min = {}});
  section["drain"].read(config.drain, Time{.min = {}});
}

void read_metrics(const Value& value, Config& config) {
  if (value.is_off()) return;
  Section section(value);
  if (ListenAddress address; read_listen_address(section["address"], config.listeners, address)) {
    config.metrics_address = address;
  }
}

void read_trust(Section& section, Config& config) {
  config.trusted_proxies = read_networks(section["trusted_proxies"]);
  const Value header = section["client_address_header"];
  if (header.read(config.client_address_header, parse_field_name) && config.trusted_proxies.empty()) {
    header.warn(
        "only a trusted proxy is believed, and none is listed; add trusted_proxies, or remove this key");
  }
}

std::shared_ptr<const TlsSettings> read_top_tls(const Value& value, const Config& config) {
  auto settings = std::make_shared<TlsSettings>();
  settings->records.kernels = config.kernels;
  settings->records.rsa_kernel = config.rsa_kernel;
  settings->records.records_per_key = config.limits.records_per_key;
  read_tls(value, *settings);
  return settings;
}

}  // namespace

Config read_root(const Value& root) {
  Config config;
  Section section(root);
  section.ignore("x-");  // A home for anchors, as in Compose files.

  config.workers = *parse_workers("auto");
  section["workers"].read(config.workers, parse_workers);
  std::optional<Account> account;
  read_user(section["user"], config, account);
  section["pid_file"].read_output_path(config.pid_file);
  read_kernels(section["kernels"], config);
  config.limits = read_limits(section["limits"]);
  config.log = read_log(section["log"]);
  read_trust(section, config);

  config.upstreams = read_upstreams(section["upstreams"]);
  config.tls = read_top_tls(section["tls"], config);
  read_top_timeouts(section["timeouts"], config);
  const Value listeners = section.require("listeners", "[{address: \":443\", upstream: app}]");
  config.listeners = read_listeners(listeners, config);
  reserve_identity_headers(listeners, config);
  if (root.reading().errors.empty()) warn_of_affinity_in_tcp_mode(listeners, config);
  config.acme = acme_sections(config.listeners);
  read_buffer_directory(section["buffer_directory"], account.value_or(Account::own()), config);
  read_metrics(section["metrics"], config);
  section["include"];  // What it names is in the tree already.

  if (account) warn_of_unreadable_inputs(root.reading(), *account, config.user);
  warn_of_unwritable_folders(root.reading(), account.value_or(Account::own()));
  return config;
}

}  // namespace twostep::config
