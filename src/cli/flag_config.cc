#include "cli/flag_config.h"

#include <filesystem>

#include "base/text.h"
#include "config/addresses.h"
#include "http/url.h"

namespace twostep::cli {
namespace {

std::string absolute_path(std::string_view path) {
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path, error);
  return error ? std::string(path) : absolute;
}

struct Backend {
  std::string address;
  bool secure = false;
};

Result<Backend> parse_backend(std::string_view to) {
  if (const auto port = parse_number<uint64_t>(to.substr(to.starts_with(':') ? 1 : 0)))
    return Backend{fmt::format("127.0.0.1:{}", *port)};
  if (to.find("://") == std::string_view::npos || to.starts_with(config::kUnixScheme))
    return Backend{std::string(to)};
  const auto url = http::Url::parse(to);
  if (!url) return fail("{} is not an http or https URL; write HOST:PORT or http://HOST:PORT", quote(to));
  if (url->target != "/") return fail("{} has a path, but each request keeps its own; remove it", quote(to));
  const auto ip = IpAddress::parse(url->host);
  return Backend{ip ? Endpoint{*ip, url->port}.to_string() : fmt::format("{}:{}", url->host, url->port),
                 url->secure};
}

/// `text` without the "key: " with which the loader starts its complaint about a value.
std::string_view without_key(std::string_view text) {
  const size_t end = text.find(": ");
  return end != std::string_view::npos && text.find(' ') > end ? text.substr(end + 2) : text;
}

}  // namespace

// Other bytes stay as they are, so that the loader refuses bad UTF-8, which an emitter would replace.
std::string yaml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') {
      quoted += fmt::format("\\x{:02x}", static_cast<int>(c));
      continue;
    }
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

std::string yaml_path(std::string_view path) { return yaml_string(absolute_path(path)); }

std::string yaml_address(std::string_view address) {
  if (!address.starts_with(config::kUnixScheme)) return yaml_string(address);
  return yaml_string(std::string(config::kUnixScheme) +
                     absolute_path(address.substr(config::kUnixScheme.size())));
}

void FlagConfig::add(std::string_view line, std::string_view flag) {
  yaml_ += fmt::format("{}\n", line);
  flags_.emplace_back(flag);
}

void FlagConfig::add_upstream(std::string_view to) {
  const Result<Backend> backend = parse_backend(to);
  if (!backend) return refuse("--to", backend.error());
  add("upstreams:");
  add("  app:");
  add(fmt::format("    servers: [{}]", yaml_address(backend->address)), "--to");
  if (backend->secure) add("    tls: true", "--to");
}

void FlagConfig::add_metrics(std::string_view address) {
  add("metrics:");
  add("  address: " + yaml_address(address), "--metrics");
}

void FlagConfig::refuse(std::string_view flag, std::string_view why) {
  refusals_.push_back(blame(flag, why));
}

config::Loaded FlagConfig::load() const {
  if (!refusals_.empty()) return {.errors = refusals_};
  config::Loaded loaded = config::load_text(yaml_, "/", /*name=*/"");
  for (std::string& error : loaded.errors) error = reword(error);
  for (std::string& warning : loaded.warnings) warning = reword(warning);
  return loaded;
}

std::string FlagConfig::blame(std::string_view flag, std::string_view why) const {
  return fmt::format("{}: {}{}{}", command_, flag, flag.empty() ? "" : ": ", why);
}

/// `message` is ":LINE:COLUMN: text".
std::string FlagConfig::reword(std::string_view message) const {
  constexpr std::string_view kAboutFiles = ", which starts at this file's folder";
  const size_t line = parse_number<size_t>(message.substr(1, message.find(':', 1) - 1)).value_or(0);
  std::string_view text = message.substr(message.find(": ") + 2);
  if (text.ends_with(kAboutFiles)) text.remove_suffix(kAboutFiles.size());
  if (line == 0 || line > flags_.size() || flags_[line - 1].empty()) return blame({}, text);
  return blame(flags_[line - 1], without_key(text));
}

}  // namespace twostep::cli
