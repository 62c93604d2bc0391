#include "census/preview.h"
#include "config/load.h"
#include "targets.h"

namespace twostep::fuzz {

/// Each kind in a table that can be read gets a verdict. Any bytes make a short User-Agent that stays as it
/// is.
void clients(Bytes input) {
  const std::string products = census::product_tokens(as_text(input));
  require(products.size() <= census::kMostUserAgentBytes && census::product_tokens(products) == products);

  static const census::Forecaster forecaster(
      config::load_file(material_folder() + "/rich.yaml").config->listeners.front(), WallClock::now());
  const auto document = census::read_document(as_text(input));
  if (!document) return;
  census::Preview preview;
  uint64_t listed = 0;
  for (const census::Sighting& seen : document->sightings) {
    preview.add(seen, forecaster);
    listed += seen.handshakes;
  }
  require(preview.handshakes() == listed);
}

}  // namespace twostep::fuzz
