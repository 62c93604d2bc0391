apiVersion: 1
providers:
  - {name: twostep, type: file, options: {path: /etc/grafana/dashboards}}
