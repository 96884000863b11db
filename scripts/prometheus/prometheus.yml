# An example: put your own hosts in place of localhost.
global:
  scrape_interval: 30s
  scrape_timeout: 25s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: infiniband # ibprof serve --collect fabric --port 9683
    static_configs:
      - targets: ["localhost:9683"]

  - job_name: slurm # ibprof serve --collect slurm --gpus-acct --port 8080
    static_configs:
      - targets: ["localhost:8080"]
    # With --web.config.file:
    # scheme: https
    # tls_config: {ca_file: /etc/prometheus/ca.pem}
    # basic_auth: {username: prometheus, password_file: /etc/prometheus/ibprof.password}

  - job_name: pbs # ibprof serve --collect pbs --port 8888
    static_configs:
      - targets: ["localhost:8888"]

  - job_name: lustre # ibprof serve --collect lustre --port 9684
    static_configs:
      - targets: ["localhost:9684"]

  - job_name: pushgateway # jobs, and ibprof push
    # Without this, the pushed job and instance labels are renamed.
    honor_labels: true
    static_configs:
      - targets: ["localhost:9091"]
