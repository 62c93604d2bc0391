#!/usr/bin/env bash
# certbot's --deploy-hook, for a twostep that does not run as root and so cannot read /etc/letsencrypt.
# Copies the key and chain into one NAME.pem for each of the certificate's names. twostep notices by itself.
#   TWOSTEP_CERTS  the folder to copy to; /etc/twostep/certs by default
#   TWOSTEP_GROUP  the group that may read the copies; twostep by default
set -euo pipefail
: "${RENEWED_LINEAGE:?certbot sets this to the folder of the certificate}"
read -ra names <<<"${RENEWED_DOMAINS:?certbot sets this to the names in the certificate}"
folder=${TWOSTEP_CERTS:-/etc/twostep/certs}
group=${TWOSTEP_GROUP:-twostep}

[[ -d $folder ]] || install -d -m 0750 -g "$group" "$folder"
draft=
trap 'rm -f "$draft"' EXIT
for name in "${names[@]}"; do
  # The draft is private until it is whole, and the rename swaps key and chain together.
  draft=$(mktemp "$folder/.draft.XXXXXX")
  cat "$RENEWED_LINEAGE/privkey.pem" "$RENEWED_LINEAGE/fullchain.pem" >"$draft"
  chgrp "$group" "$draft"
  chmod 0640 "$draft"
  mv -fT "$draft" "$folder/${name/#\*/_}.pem"
done
