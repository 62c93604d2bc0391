#include "cli/commands.h"
#include "cli/secret_file.h"
#include "tls/ticket/secret_file.h"

namespace twostep::cli {
namespace {

using tls::TicketSecret;
using tls::TicketSecrets;

int create_ticket_secret(const SecretFile& file, const std::string& path) {
  const TicketSecrets secrets{.current = TicketSecret::random()};
  const int status = file.create(secrets.to_text(), "use --stage to begin replacing its secret");
  if (status != kSuccess) return status;
  fmt::print("Wrote a new secret to {}. Copy it to every server and name it as tls.tickets.secret_file.\n",
             path);
  return kSuccess;
}

/// Takes one step of a replacement, and says which comes after it.
Result<std::string_view> advance(TicketSecrets& secrets, const TicketKeyOptions& options) {
  if (options.stage) {
    if (secrets.next) return fail("{} already has a staged secret; use --promote", options.path);
    secrets.next = TicketSecret::random();
    return "Staged a next secret. Once every server has this file, run --promote.";
  }
  if (options.promote) {
    if (!secrets.next) return fail("{} has no staged secret; use --stage first", options.path);
    secrets = {.current = *secrets.next, .previous = secrets.current};
    return "Promoted the staged secret. Copy this file to every server, and run --retire once the old "
           "tickets have expired.";
  }
  if (!secrets.previous) return fail("{} has no previous secret to retire", options.path);
  secrets.previous.reset();
  return "Removed the previous secret. Copy this file to every server.";
}

int update_ticket_secrets(const SecretFile& file, const TicketKeyOptions& options) {
  Result<std::string_view> advice;
  const int status = file.replace([&] {
    return TicketSecrets::load(options.path).and_then([&](TicketSecrets&& secrets) {
      advice = advance(secrets, options);
      return advice.map([&](std::string_view) { return secrets.to_text(); });
    });
  });
  if (status == kSuccess) fmt::print("{}\n", *advice);
  return status;
}

}  // namespace

int ticket_key(const TicketKeyOptions& options) {
  const SecretFile file("ticket-key", options.path);
  if (options.stage || options.promote || options.retire) return update_ticket_secrets(file, options);
  return create_ticket_secret(file, options.path);
}

}  // namespace twostep::cli
