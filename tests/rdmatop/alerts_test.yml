# For `promtool test rules`: each alert fires on its fault, and not on the healthy series beside it.
rule_files: [../../rdmatop/monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'rdma_port_up{device="bad"}', values: 1 0x20}
      - {series: 'rdma_port_up{device="unused"}', values: 0x21}
      - {series: 'rdma_port_up{device="good"}', values: 1x21}
      - {series: 'rdma_peer_connections{peer="bad", serves="nvme0"}', values: 3x17 0x3}
      - {series: 'rdma_peer_connections_lost_total{peer="bad"}', values: 0x17 3x3}
      - {series: 'rdma_peer_reconnects_total{peer="bad"}', values: 0x21}
      - {series: 'rdma_peer_connections{peer="idle", serves="/mnt"}', values: 0x21}
      - {series: 'rdma_peer_connections_lost_total{peer="idle"}', values: 1x21}
      - {series: 'rdma_peer_reconnects_total{peer="idle"}', values: 1x21}
      - {series: 'rdma_peer_waiting_seconds{peer="bad"}', values: 30x21}
      - {series: 'rdma_peer_waiting_seconds{peer="good"}', values: 5x21}
      - {series: 'rdma_process_stalled_qps{comm="bad"}', values: 1x21}
      - {series: 'rdma_process_stalled_qps{comm="good"}', values: 0x19 1}
      - {series: 'rdma_port_packets_total{device="bad", direction="send"}', values: 0+6000x21}
      - {series: 'rdma_port_packets_total{device="good", direction="send"}', values: 0+600000x21}
      - {series: 'rdma_port_events_total{device="bad", class="retransmission"}', values: 0+60x21}
      - {series: 'rdma_port_events_total{device="good", class="retransmission"}', values: 0+60x21}
      - {series: 'rdma_port_events_total{device="bad", class="error"}', values: 0+1x21}
      - {series: 'rdma_port_events_total{device="good", class="error"}', values: 0x17 500x3}
      - series: rdma_port_events_total{device="bad", class="congestion", counter="rx_prio3_pause"}
        values: 0+600000x21
      - series: rdma_port_events_total{device="good", class="congestion", counter="np_cnp_sent"}
        values: 0+600000x21
      - {series: 'rdma_process_pinned_bytes{comm="bad"}', values: 95x21}
      - {series: 'rdma_process_memlock_limit_bytes{comm="bad"}', values: 100x21}
      - {series: 'rdma_process_pinned_bytes{comm="good"}', values: 95x21}
      - {series: 'rdma_process_memlock_limit_bytes{comm="good"}', values: 1000x21}
      - {series: 'rdma_sample_timestamp_seconds{instance="bad"}', values: 0x21}
      - {series: 'rdma_sample_timestamp_seconds{instance="good"}', values: 0+60x21}
    promql_expr_test:
      - expr: sum by (alertname, device, peer, comm, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RdmaPortDown", device="bad"}', value: 1}
          - {labels: '{alertname="RdmaConnectionLost", peer="bad"}', value: 1}
          - {labels: '{alertname="RdmaStorageDisconnected", peer="bad"}', value: 1}
          - {labels: '{alertname="RdmaPeerSilent", peer="bad"}', value: 1}
          - {labels: '{alertname="RdmaSendsStalled", comm="bad"}', value: 1}
          - {labels: '{alertname="RdmaPortErrors", device="bad"}', value: 1}
          - {labels: '{alertname="RdmaRetransmissions", device="bad"}', value: 1}
          - {labels: '{alertname="RdmaPauses", device="bad"}', value: 1}
          - {labels: '{alertname="RdmaMemlockNearlyFull", comm="bad"}', value: 1}
          - {labels: '{alertname="RdmaSampleStale", instance="bad"}', value: 1}
