# twostep in front of nginx, watched by Prometheus and Grafana. Every port is published on loopback only.
#   https://localhost:8443  the site              http://localhost:9090  Prometheus
#   http://localhost:9145   twostep's dashboard   http://localhost:3000  Grafana
name: twostep

services:
  twostep:
    build: ../..
    depends_on:
      app: {condition: service_started}
      certificate: {condition: service_completed_successfully}
    ports: ["127.0.0.1:8443:8443", "127.0.0.1:8443:8443/udp", "127.0.0.1:9145:9145"]
    volumes:
      - ./twostep.yaml:/etc/twostep/twostep.yaml:ro
      - certs:/certs:ro
      - state:/var/lib/twostep # For tls.acme.
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s # Longer than timeouts.drain.
    restart: unless-stopped

  # Makes a self-signed certificate, once. For a real one, remove this, and mount yours at /certs
  # or turn on ACME in twostep.yaml.
  certificate:
    build: ../..
    user: root
    network_mode: none
    healthcheck: {disable: true}
    volumes: ["certs:/certs"]
    working_dir: /certs
    entrypoint:
      - sh
      - -ec
      - |
        test -e fullchain.pem || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
          -days 365 -subj /CN=localhost -addext subjectAltName=DNS:localhost \
          -keyout privkey.pem -out fullchain.pem
        chown twostep privkey.pem

  app:
    image: docker.io/library/nginx:1.28-alpine
    restart: unless-stopped

  prometheus:
    image: docker.io/prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: docker.io/grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment: # Read-only, with no login and no default administrator.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/twostep.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/twostep.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/twostep.yaml:ro
      - ../monitoring/grafana-dashboard.json:/etc/grafana/dashboards/twostep.json:ro
    restart: unless-stopped

volumes:
  certs:
  prometheus:
  state:
