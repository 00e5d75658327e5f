# What Sexton lists before a delete, to find a kept object that would go with the target.
inNamespace:
  - configmaps
  - endpoints
  - limitranges
  - persistentvolumeclaims
  - pods
  - podtemplates
  - replicationcontrollers
  - resourcequotas
  - services
  - serviceaccounts
  - controllerrevisions.apps
  - daemonsets.apps
  - deployments.apps
  - replicasets.apps
  - statefulsets.apps
  - horizontalpodautoscalers.autoscaling
  - cronjobs.batch
  - jobs.batch
  - leases.coordination.k8s.io
  - endpointslices.discovery.k8s.io
  - ingresses.networking.k8s.io
  - networkpolicies.networking.k8s.io
  - poddisruptionbudgets.policy
  - roles.rbac.authorization.k8s.io
  - rolebindings.rbac.authorization.k8s.io
  - csistoragecapacities.storage.k8s.io
  - volumesnapshots.snapshot.storage.k8s.io
# For a workload, and for any other target of a job that names `target.dependents`.
ofEveryOwner: [pods, persistentvolumeclaims, configmaps, services, volumesnapshots.snapshot.storage.k8s.io]
# Each workload, with the resources that stand between it and its pods.
workloads:
  replicationcontrollers: []
  daemonsets.apps: [controllerrevisions.apps]
  deployments.apps: [replicasets.apps]
  replicasets.apps: []
  statefulsets.apps: [controllerrevisions.apps]
  cronjobs.batch: [jobs.batch]
  jobs.batch: []
  pipelineruns.tekton.dev: [taskruns.tekton.dev]
  taskruns.tekton.dev: []
  workflows.argoproj.io: []
