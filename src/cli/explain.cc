#include <unistd.h>

#include "base/features.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/explain_kinds.h"
#include "cli/explanation_rows.h"
#include "cli/hello_receiver.h"
#include "cli/listener_choice.h"
#include "cli/print.h"
#include "config/load.h"
#include "quic/explanation.h"
#include "runtime/tls_contexts.h"
#include "tls/server/captured_hello.h"

namespace twostep::cli {
namespace {

constexpr size_t kMaxCaptureBytes = 1 << 20;

std::vector<Row> rows_under(const tls::ServerContext& context, const tls::Explanation& explanation) {
  return rows_of(explanation, context.policy_for(explanation.session.server_name));
}

Result<tls::Explanation> explain_capture(const tls::ServerContext& context, const std::string& bytes,
                                         const std::optional<IpAddress>& address) {
  if (!tls::is_quic_packet(bytes)) return explain_hello(context, as_bytes(bytes), WallClock::now(), address);
  if constexpr (kHasHttp3) return quic::explain_initials(context, as_bytes(bytes), address);
  return fail("it is QUIC, and this twostep was built without HTTP/3");
}

Result<> explain_file(const tls::ServerContext& context, const ExplainOptions& options) {
  const std::optional<IpAddress> address = IpAddress::parse(options.address);
  if (!address && !options.address.empty())
    return fail("--address: {} is no IP address", quote(options.address));
  const bool from_stdin = options.hello == "-";
  const Result<std::string> capture = from_stdin ? read_all(STDIN_FILENO, "standard input", kMaxCaptureBytes)
                                                 : read_file(options.hello, kMaxCaptureBytes);
  if (!capture) return tl::unexpected(capture.error());
  const auto explanation = tls::read_captured_hello(*capture).and_then(
      [&](const std::string& bytes) { return explain_capture(context, bytes, address); });
  const std::string_view source = from_stdin ? "standard input" : std::string_view(options.hello);
  if (!explanation) return fail("{} holds no whole ClientHello: {}", source, explanation.error());
  print_rows(rows_under(context, *explanation), options.json);
  return {};
}

/// Explains each client that connects, until a signal says to stop.
Result<> explain_visitors(const config::Listener& listener, const tls::ServerContext& context,
                          const config::ListenAddress& address, bool as_json) {
  return receive_hellos(listener, context, address,
                        [&](const std::string& client, const Result<tls::Explanation>& explanation) {
                          if (!explanation)
                            return fmt::print(stderr, "{} sent no ClientHello: {}\n", client,
                                              explanation.error());
                          std::vector<Row> rows = rows_under(context, *explanation);
                          rows.insert(rows.begin(), {"client", "Client", client});
                          if (!as_json) fmt::print("\n");
                          print_rows(rows, as_json);
                        });
}

}  // namespace

int explain(const ExplainOptions& options) {
  if (options.hello.empty() == options.listen.empty()) {
    return report("explain needs either a HELLO or --listen ADDR; see twostep explain --help", kBadUsage);
  }
  const config::Loaded loaded = config::load_file(options.config_path);
  if (!print_errors(loaded)) return kBadUsage;
  const Result<const config::Listener*> listener = find_listener(*loaded.config, options.listener);
  if (!listener) return report(listener.error(), kBadUsage);

  // A capture may be named after its fingerprint.
  const Result<tls::Fingerprint> fingerprint = tls::Fingerprint::parse(options.hello);
  if (!options.clients.empty() || (fingerprint && is_absent(options.hello))) {
    if (!options.address.empty())
      return report("--address goes with a captured hello, and not with a fingerprint", kBadUsage);
    const Result<> explained = fingerprint.and_then(
        [&](const auto& sought) { return explain_kinds(*loaded.config, sought, options); });
    return explained ? kSuccess : report(explained.error(), kBadUsage);
  }

  const auto contexts = runtime::TlsContexts::make(*loaded.config);
  if (!contexts) return report(contexts.error(), kBadUsage);
  const tls::ServerContext& context = *contexts->by_listener[*listener - loaded.config->listeners.data()];

  if (options.listen.empty()) {
    const Result<> explained = explain_file(context, options);
    return explained ? kSuccess : report(explained.error(), kBadUsage);
  }
  const Result<config::ListenAddress> address = config::ListenAddress::parse(options.listen);
  if (!address) return report("--listen: " + address.error(), kBadUsage);
  const Result<> listened = explain_visitors(**listener, context, *address, options.json);
  return listened ? kSuccess : report(listened.error(), kFailure);
}

}  // namespace twostep::cli
