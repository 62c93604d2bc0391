global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: twostep
    static_configs:
      - targets: [twostep:9145]
