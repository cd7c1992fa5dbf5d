global:
  scrape_interval: 5s

scrape_configs:
  - job_name: keyhole
    static_configs:
      - targets: ["keyhole:7431"]
