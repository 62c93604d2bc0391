# The service's configuration. After an edit: systemctl reload twostep
# The reference is /usr/share/doc/twostep/docs/configuration.md.
#
# It starts without a certificate, and contacts no authority until you fill in `acme` below.
listeners:
  - address: ":443"
    name: https
    upstream: app
    http3: true # Open UDP port 443 in the firewall too.
  - address: ":80"
    name: http
    mode: redirect
    acme_webroot: /var/lib/twostep/acme

tls:
  # To have twostep get and renew certificates from Let's Encrypt, uncomment these lines and name your sites.
  # accept_terms says that you agree to https://letsencrypt.org/repository/.
  # acme:
  #   names: [example.test, www.example.test]
  #   accept_terms: true
  #   storage: /var/lib/twostep/acme-state

  # Certificates from elsewhere. NAME.pem holds the key and chain for NAME, and the group twostep must be
  # able to read it. certbot puts them there with:
  #   certbot certonly --webroot -w /var/lib/twostep/acme -d example.test \
  #     --deploy-hook /usr/share/twostep/certbot-hook
  certificate_directory: /etc/twostep/certs

upstreams:
  app:
    servers: [127.0.0.1:8080] # Your application.

metrics:
  address: 127.0.0.1:9145 # It has no login: keep it private.
