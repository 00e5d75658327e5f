apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &spec {persistentVolumeReclaimPolicy: Retain, claimRef: {namespace: shop, name: data}}
  - &volume {apiVersion: v1, kind: PersistentVolume, spec: *spec, status: {phase: Released, lastPhaseTransitionTime: 2027-01-01T00:00:00Z}}
  - &in {creationTimestamp: 2026-01-01T00:00:00Z, labels: {sexton.dev/released-volumes: "true"}}
given:
  at: 2027-01-10T00:00:00Z
  objects:
    - {<<: *volume, metadata: {<<: *in, name: in}}
    - {<<: *volume, metadata: {name: out, creationTimestamp: 2026-01-01T00:00:00Z}}
cases:
  - name: a released volume is reported, and goes only if it has opted in
    expect: {in: act, out: report}
  - name: it is aged from its release
    at: 2027-01-02T00:00:00Z
    expect: {in: wait, out: wait}
  - name: other phases are left alone
    objects:
      - {<<: *volume, metadata: {<<: *in, name: in}, status: {phase: Bound}}
      - {<<: *volume, metadata: {<<: *in, name: free}, spec: {}, status: {phase: Available}}
    expect: {in: skip, free: skip}
  - name: with no time of release it stays
    objects: [{<<: *volume, metadata: {<<: *in, name: in}, status: {phase: Released}}]
    expect: {in: hold release-time-unknown}
  - name: the provisioner finishes its own work
    objects: [{<<: *volume, metadata: {<<: *in, name: in}, spec: {<<: *spec, persistentVolumeReclaimPolicy: Delete}}]
    expect: {in: hold being-reclaimed}
  - name: an attached volume stays
    related: [{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: csi-1}, spec: {source: {persistentVolumeName: in}}}]
    expect: {in: hold attached}
  - name: Argo CD would bring it back
    objects: [{<<: *volume, metadata: {<<: *in, name: in, annotations: {argocd.argoproj.io/tracking-id: shop}}}]
    expect: {in: hold gitops}
  - name: a distribution's volume is left alone
    objects: [{<<: *volume, metadata: {<<: *in, name: in}, spec: {<<: *spec, claimRef: {namespace: openshift-monitoring}}}]
    expect: {in: skip}
  - name: a namespace must match whole
    params: {namespaces: [sho, hop]}
    expect: {in: skip, out: skip}
  - name: Helm would bring it back
    objects: [{<<: *volume, metadata: {<<: *in, name: in, annotations: {meta.helm.sh/release-name: shop}}}]
    expect: {in: hold deployed}
  - name: a deploy tool's mark against deletion wins over the opt-in
    objects: [{<<: *volume, metadata: {<<: *in, name: in, annotations: {helm.sh/resource-policy: keep}}}]
    expect: {in: hold never-delete}
