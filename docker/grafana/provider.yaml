apiVersion: 1
providers:
  - name: keyhole
    type: file
    options:
      path: /etc/grafana/dashboards
