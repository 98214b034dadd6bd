# Prometheus alert rules for the metrics of rdmatop(1).
groups:
  - name: rdma
    rules:
      # A port that has not been up for a day is taken to be unused.
      - alert: RdmaPortDown
        expr: rdma_port_up == 0 and max_over_time(rdma_port_up[1d]) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }}/{{ $labels.port }} on {{ $labels.instance }} has gone down"

      - alert: RdmaConnectionLost
        expr: increase(rdma_peer_connections_lost_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.comm }} on {{ $labels.instance }} lost connections to {{ $labels.peer }}"

      - alert: RdmaStorageDisconnected
        expr: >-
          rdma_peer_connections{serves!=""} == 0
          and ignoring (serves) (rdma_peer_connections_lost_total > rdma_peer_reconnects_total)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.serves }} on {{ $labels.instance }} has no connection to {{ $labels.peer }}"

      - alert: RdmaPeerSilent
        expr: rdma_peer_waiting_seconds > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer }} is not answering {{ $labels.comm }} on {{ $labels.instance }}"

      - alert: RdmaSendsStalled
        expr: rdma_process_stalled_qps > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.comm }} (pid {{ $labels.pid }}) on {{ $labels.instance }} has sends that do not complete"

      # One burst, as when a job is killed, is not enough.
      - alert: RdmaPortErrors
        expr: rate(rdma_port_events_total{class="error"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.counter }} keeps growing on {{ $labels.device }}/{{ $labels.port }} of {{ $labels.instance }}"

      # More than one event in a thousand packets.
      - alert: RdmaRetransmissions
        expr: >-
          sum without (class, counter) (rate(rdma_port_events_total{class="retransmission"}[5m]))
          > 0.001 * sum without (direction) (rate(rdma_port_packets_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }}/{{ $labels.port }} on {{ $labels.instance }} is losing packets"

      - alert: RdmaPauses
        expr: rate(rdma_port_events_total{class="congestion", counter=~".*(pause|pfc|xoff).*"}[5m]) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.counter }} is high on {{ $labels.device }}/{{ $labels.port }} of {{ $labels.instance }}"

      - alert: RdmaMemlockNearlyFull
        expr: rdma_process_pinned_bytes / rdma_process_memlock_limit_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.comm }} (pid {{ $labels.pid }}) on {{ $labels.instance }} is near its memlock limit"

      - alert: RdmaSampleStale
        expr: time() - rdma_sample_timestamp_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "rdmatop on {{ $labels.instance }} is stuck, probably in a driver"
