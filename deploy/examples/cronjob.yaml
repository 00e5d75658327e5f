# Sweeps the vSphere CSI driver's finished operation records every 15 minutes, with no service.
# Set the image, then apply this file. See docs/image.md.
apiVersion: v1
kind: Namespace
metadata:
  name: sexton-once
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sexton-once
  namespace: sexton-once
---
# The role and its binding are from:
#   sexton rbac builtin:cns-operation-requests --name sexton-once --service-account sexton-once:sexton-once
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sexton-once
  labels:
    sexton.dev/keep: "true"
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [cns.vmware.com]
    resources: [cnsvolumeoperationrequests]
    verbs: [delete, get, list]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sexton-once
  labels:
    sexton.dev/keep: "true"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sexton-once
subjects:
  - kind: ServiceAccount
    name: sexton-once
    namespace: sexton-once
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: cns-operation-requests
  namespace: sexton-once
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid  # `once` takes no Lease
  jobTemplate:
    spec:
      backoffLimit: 0              # the next run is the retry
      activeDeadlineSeconds: 3600  # so that a hung run cannot block the later ones
      template:
        spec:
          serviceAccountName: sexton-once
          restartPolicy: Never
          # No runAsUser: the image's is numeric, and OpenShift assigns its own.
          securityContext:
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: sexton
              image: registry.example/sexton:0.1.0
              args: [once, "builtin:cns-operation-requests"]
              resources:
                requests: {cpu: 50m, memory: 64Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
