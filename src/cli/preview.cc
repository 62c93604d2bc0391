#include "census/preview.h"

#include "base/text.h"
#include "cli/clients_source.h"
#include "cli/commands.h"
#include "cli/listener_choice.h"
#include "cli/preview_output.h"
#include "cli/print.h"

namespace twostep::cli {
namespace {

Result<double> parse_percent(std::string_view text) {
  const auto number = parse_number<double>(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
  if (number && *number >= 0 && *number <= 100) return *number;
  return fail("--max-refused: {} is no percentage; write a number from 0 to 100, such as 0.5", quote(text));
}

Result<census::Preview> make_preview(const config::Config& config, const PreviewOptions& options) {
  if (const auto listener = find_listener(config, options.listener); !listener)
    return tl::unexpected(listener.error());
  Forecasters forecasters(config);
  census::Preview preview;
  for (const std::string& source : options.sources) {
    const Result<census::Document> document = read_clients(source);
    if (!document) return tl::unexpected(document.error());
    preview.add_left_out(document->left_out);
    for (const census::Sighting& seen : document->sightings) {
      const auto forecaster = forecasters.of(seen.kind, *document, options.listener);
      if (!forecaster) return tl::unexpected(forecaster.error());
      preview.add(seen, **forecaster);
    }
  }
  return preview;
}

}  // namespace

int preview(const PreviewOptions& options) {
  const Result<double> allowed = parse_percent(options.max_refused);
  if (!allowed) return report(allowed.error(), kBadUsage);
  const config::Loaded loaded = config::load_file(options.config_path);
  if (!print_errors(loaded)) return kBadUsage;
  const Result<census::Preview> made = make_preview(*loaded.config, options);
  if (!made) return report(made.error(), kBadUsage);
  fmt::print("{}", options.json ? preview_as_json(*made) : preview_as_text(*made));
  std::fflush(stdout);

  const uint64_t refused = made->handshakes(census::Verdict::kRefused);
  if (refused == 0 ||
      100.0 * static_cast<double>(refused) / static_cast<double>(made->handshakes()) <= *allowed)
    return kSuccess;
  return report(fmt::format("{} of handshakes would be newly refused, and --max-refused allows {}%",
                            percent(refused, made->handshakes()), *allowed),
                kFailure);
}

}  // namespace twostep::cli
