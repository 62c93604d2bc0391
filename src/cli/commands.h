#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

// One function per command, each in a file of its own. They return the exit status.
namespace twostep::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kBadUsage = 2;

/// A site without a file. What is empty was not given.
struct SiteOptions {
  std::vector<std::string> domains;
  std::string to;
  bool accept_terms = false;
  std::string email;
  std::string acme_directory;
  std::string acme_ca;
  std::string acme_storage;
  std::string acme_profile;
  std::string listen;
  std::string listen_http;
  std::string metrics;
  bool print_config = false;

  bool operator==(const SiteOptions&) const = default;
};

/// Either a file or a site.
struct RunOptions {
  std::string config_path;
  SiteOptions site;
};
/// An upgrade starts the new binary with `arguments`.
int run(const RunOptions& options, const std::vector<std::string>& arguments);

struct DemoOptions {
  std::string listen = "127.0.0.1:8443";
  std::string to;
  std::string metrics;  // On loopback, when empty.
};
int demo(const DemoOptions& options);

struct CheckOptions {
  std::string config_path;
};
int check(const CheckOptions& options);

struct ExplainOptions {
  std::string config_path;
  std::string hello;     // A path, "-" for standard input, or a fingerprint.
  std::string address;   // Where a captured hello is taken to come from.
  std::string clients;   // Where a fingerprint is looked up; the metrics address, when empty.
  std::string listen;    // An address at which to wait for clients instead.
  std::string listener;  // The first that speaks TLS, when empty.
  bool json = false;
};
int explain(const ExplainOptions& options);

struct PreviewOptions {
  std::string config_path;
  std::vector<std::string> sources;
  std::string listener;  // For kinds whose own the configuration lacks.
  std::string max_refused = "0";
  bool json = false;
};
int preview(const PreviewOptions& options);

struct SpeedOptions {
  std::vector<size_t> sizes = {16, 64, 256, 1350, 1500, 8192, 16384};
  bool rsa = false;
  bool json = false;
};
int speed(const SpeedOptions& options);

struct TicketKeyOptions {
  std::string path;
  bool stage = false;
  bool promote = false;
  bool retire = false;
};
int ticket_key(const TicketKeyOptions& options);

struct EchKeyOptions {
  std::string path;
  std::optional<std::string> public_name;
  bool rotate = false;
  bool show = false;
};
int ech_key(const EchKeyOptions& options);

}  // namespace twostep::cli
