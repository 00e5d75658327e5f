# The stack reads only the monitors and rules that are labelled with the name of its own Helm release.
serviceMonitor:
  enabled: true
  labels: {release: kube-prometheus-stack}
prometheusRule:
  enabled: true
  labels: {release: kube-prometheus-stack}
dashboard:
  enabled: true
