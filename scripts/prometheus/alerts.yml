# Alerts for link faults, from "ibprof serve --collect fabric". The thresholds
# are a starting point: a reboot drops a link once or twice, and is no fault.
groups:
  - name: ibprof
    rules:
      - alert: InfinibandLinkDown
        expr: ibprof_fabric_link_down == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.local_name }}:{{ $labels.local_port }} is down"
          description: Check the cable, unless the node at its end was turned off.

      - alert: InfinibandLinkFlapping
        expr: >-
          increase(infiniband_linkdownedcounter_total[1h]) > 3
          or increase(infiniband_linkerrorrecoverycounter_total[1h]) > 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.local_name }}:{{ $labels.local_port }} to {{ $labels.remote_name }} keeps dropping or retraining"
          description: Reseat or replace the cable.

      - alert: InfinibandLinkErrors
        expr: >-
          increase(infiniband_symbolerrorcounter_total[1h]) > 120
          or increase(infiniband_portrcverrors_total[1h]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.local_name }}:{{ $labels.local_port }} to {{ $labels.remote_name }} receives damaged data"
          description: Clean or replace the cable.

      - alert: InfinibandLinkIntegrity
        expr: >-
          increase(infiniband_locallinkintegrityerrors_total[1h]) > 0
          or increase(infiniband_excessivebufferoverrunerrors_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.local_name }}:{{ $labels.local_port }} to {{ $labels.remote_name }} passed its error threshold"
          description: Replace the cable, and then try another port.

      - alert: InfinibandLinkDegraded
        expr: ibprof_fabric_link_degraded == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.local_name }}:{{ $labels.local_port }} to {{ $labels.remote_name }} is slower than both ends allow"
          description: Reseat the cable, and check that it is rated for the speed.

      - alert: InfinibandDiscards
        expr: rate(infiniband_portxmitdiscards_total[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.local_name }}:{{ $labels.local_port }} to {{ $labels.remote_name }} keeps discarding packets"
          description: Look for congestion or a stuck node behind this port.

      - alert: InfinibandCounterFull
        expr: ibprof_fabric_saturated{counter!="PortXmitWait"} == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.counter }} of {{ $labels.local_name }}:{{ $labels.local_port }} is full"
          description: No alert sees new errors on it. Clear it, or run ibprof with --can-reset-counter.

      - alert: IbprofCollectorFailing
        expr: ibprof_collector_success == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.collector }} on {{ $labels.instance }} is not fully read"
          description: The log of ibprof names the cause.

      - alert: IbprofPushStale
        expr: time() - push_time_seconds{job="ibprof", views!=""} > 900
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has stopped pushing"
          description: The gateway shows its last values. Restart ibprof push, or prune the group.
