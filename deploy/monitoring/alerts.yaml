# Prometheus alert rules. Name this file under `rule_files`, and scrape twostep as the job "twostep".
groups:
  - name: twostep
    rules:
      - alert: TwostepDown
        expr: up{job="twostep"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer on its metrics address."

      - alert: TwostepUpstreamDown
        expr: max by (instance, upstream) (twostep_backend_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no healthy server for {{ $labels.upstream }}."

      - alert: TwostepBackendDown
        expr: twostep_backend_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.server }} of {{ $labels.upstream }} is down."

      - alert: TwostepRequestsFailing
        expr: |
          sum by (instance, upstream) (rate(twostep_requests_total{code=~"5.."}[5m]))
          / sum by (instance, upstream) (rate(twostep_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 5% of the requests for {{ or $labels.upstream \"routes without an upstream\" }} get a 5xx status."

      # What ACME renews may never have 14 days, and has the rules below.
      - alert: TwostepCertificateExpiresSoon
        expr: |
          twostep_certificate_expiry_timestamp_seconds - time() < 14 * 86400
          unless on (instance, name) twostep_acme_renewal_timestamp_seconds
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.file }} has less than 14 days left. Renew it; twostep picks up the new file."

      # The dates are the chain's, so this covers an intermediate too, and ACME's certificates with the others.
      - alert: TwostepCertificateExpired
        expr: twostep_certificate_expiry_timestamp_seconds < time()
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A certificate in {{ $labels.file }} has expired. Renew it, or remove it if clients need it no more."

      - alert: TwostepCertificateNotValidYet
        expr: twostep_certificate_start_timestamp_seconds > time()
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A certificate in {{ $labels.file }} is not valid yet, so clients that get it refuse it."

      # Its sites may be renewed by anyone and live for days, so no notice suits them all.
      - alert: TwostepDirectoryCertificateExpired
        expr: |
          twostep_certificate_directory_next_expiry_info
          and on (instance, directory) twostep_certificate_directory_expiry_timestamp_seconds < time()
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.directory }}{{ $labels.name }}.pem has expired, and others may have. Renew or remove it."

      - alert: TwostepRevocationListExpired
        expr: twostep_crl_next_update_timestamp_seconds < time()
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The list from {{ $labels.issuer }} in {{ $labels.file }} has expired, so clients revoked since then are still served. Replace it."

      - alert: TwostepNameWithoutCertificate
        expr: twostep_acme_certificate_valid == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} has no valid certificate on {{ $labels.instance }}. The dashboard says why."

      - alert: TwostepAcmeFailing
        expr: twostep_acme_failing == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails to get a certificate for {{ $labels.name }}. The dashboard says why."

      # Half of the time between the planned renewal and the expiry is gone, whatever the lifetime.
      - alert: TwostepRenewalOverdue
        expr: |
          (twostep_certificate_expiry_timestamp_seconds
            + on (instance, name) group_left twostep_acme_renewal_timestamp_seconds) / 2 < time()
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} is long overdue for renewal and will expire. The dashboard says why."

      # Some customer's DNS is always wrong, so single failures are left to the dashboard.
      - alert: TwostepOnDemandFailing
        expr: |
          increase(twostep_acme_orders_total{kind="on_demand", result="failed"}[30m]) > 5
          unless ignoring (result) increase(twostep_acme_orders_total{kind="on_demand", result="issued"}[30m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Every order on demand of {{ $labels.instance }} fails. The dashboard says why."

      - alert: TwostepAskFailing
        expr: increase(twostep_acme_on_demand_total{result="error"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The on_demand.ask address of {{ $labels.instance }} fails, so new names are refused."

      - alert: TwostepStapleMissing
        expr: twostep_ocsp_stapled == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.file }} is served without a fresh OCSP staple. The log says why."

      # Health checks and scanners cause the reasons that are left out, and nobody can fix those.
      - alert: TwostepHandshakesFailing
        expr: |
          sum by (instance, listener) (
            rate(twostep_handshake_failures_total{reason!~"no_hello|not_tls|plain_http|client_left"}[5m])
          ) > 0.1
          unless
          sum by (instance, listener) (
            rate(twostep_handshake_failures_total{reason!~"no_hello|not_tls|plain_http|client_left"}[5m])
          ) < sum by (instance, listener) (rate(twostep_handshakes_total[5m])) / 9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than a tenth of the handshakes on {{ $labels.listener }} fail. The dashboard says who and why."

      - alert: TwostepReloadFailed
        expr: twostep_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its configuration and may not restart. Run twostep check."

      - alert: TwostepOutOfDescriptors
        expr: increase(twostep_accept_pauses_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails to accept clients. Check the machine's open files and memory."

      - alert: TwostepMemoryNearBudget
        expr: twostep_memory_used_bytes / twostep_memory_budget_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its memory budget. Raise limits.memory, or add machines."

      - alert: TwostepDescriptorsNearBudget
        expr: twostep_descriptors_used / twostep_descriptors_budget > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its descriptor budget. Raise its limit on open files."

      # Only the heaviest clients give way, so a short spell at capacity need not wake anyone.
      - alert: TwostepAtCapacity
        expr: |
          increase(twostep_limit_refusals_total{limit=~"connections|handshakes|memory|socket_memory|descriptors|ports|buffer_.*"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} reached its limit on {{ $labels.limit }}, and its heaviest clients gave way."

      - alert: TwostepOverloaded
        expr: |
          rate(twostep_limit_refusals_total{limit=~"connections|handshakes|memory|socket_memory|descriptors|ports|buffer_.*"}[5m]) > 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} stays at its limit on {{ $labels.limit }}. Raise it, or add machines."

      - alert: TwostepUpstreamAtCapacity
        expr: increase(twostep_limit_refusals_total{limit=~"queue|queue_timeout"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A queue of {{ $labels.instance }} is full or too slow. Add servers, or raise max_connections."

      # Takes every limit that the rules above leave, so that a new one is covered too.
      - alert: TwostepRefusingClients
        expr: |
          increase(twostep_limit_refusals_total{
            limit!~"connections|handshakes|memory|socket_memory|descriptors|ports|buffer_.*|queue|queue_timeout"
          }[5m]) > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing clients at the limit {{ $labels.limit }}."

      - alert: TwostepDroppingLogLines
        expr: increase(twostep_log_dropped_lines_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.log }} log of {{ $labels.instance }} is slow or full, and lines are lost."
