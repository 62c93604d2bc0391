# For a site that has no certificate yet. Port 80 serves the challenges of
# `certbot certonly --webroot -w webroot` and redirects everything else to HTTPS.
# Once the certificate exists, add the keys of minimal.yaml and send SIGHUP.
listeners:
  - address: ":80"
    mode: redirect
    acme_webroot: webroot/
