# OpenShift's usual timings: the leader outlasts a minute without the API server.
leaderElection:
  leaseDuration: 137s
  renewDeadline: 107s
  retryPeriod: 26s

# These need monitoring for user-defined projects to be on.
serviceMonitor:
  enabled: true
prometheusRule:
  enabled: true
