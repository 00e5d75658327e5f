apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &ready {apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, spec: {source: {persistentVolumeClaimName: data}}, status: {readyToUse: true}}
  - &in {namespace: shop, creationTimestamp: 2027-01-05T00:00:00Z, labels: {sexton.dev/snapshots: "true"}}
  - &restore {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: copy, namespace: shop}, spec: {dataSourceRef: {kind: VolumeSnapshot, name: oldest}}}
given:
  at: 2027-01-10T00:00:00Z
  objects:
    - {<<: *ready, metadata: {<<: *in, name: oldest, creationTimestamp: 2027-01-01T00:00:00Z}}
    - {<<: *ready, metadata: {<<: *in, name: a}}
    - {<<: *ready, metadata: {<<: *in, name: b}}
    - {<<: *ready, metadata: {<<: *in, name: c}}
cases:
  - name: three ready ones stay among failed ones, for each claim
    objects:
      - {<<: *ready, metadata: {<<: *in, name: failed}, status: {readyToUse: false, error: {message: no room}}}
      - {<<: *ready, metadata: {<<: *in, name: new}, status: {}}
      - {<<: *ready, metadata: {<<: *in, name: other}, spec: {source: {persistentVolumeClaimName: logs}}}
    expect: {oldest: act, a: hold newest, b: hold newest, c: hold newest, other: hold newest, failed: wait, new: wait}
  - name: one that has not opted in, has an owner or was pre-provisioned is neither counted nor deleted, but reported
    at: 2027-03-01T00:00:00Z
    objects:
      - {<<: *ready, metadata: {<<: *in, name: out, labels: {}}}
      - {<<: *ready, metadata: {<<: *in, name: owned, ownerReferences: [{apiVersion: example.test/v1, kind: Backup, name: b, uid: b}]}}
      - {<<: *ready, metadata: {<<: *in, name: imported}, spec: {source: {volumeSnapshotContentName: content}}}
    expect: {oldest: act, a: hold newest, out: report, owned: report, imported: report}
  - name: it stays while a claim is filled from it
    related: [{<<: *restore, status: {phase: Pending}}]
    expect: {oldest: hold restoring}
  - name: it goes once that claim is bound
    related: [{<<: *restore, status: {phase: Bound}}]
    expect: {oldest: act}
  - name: Argo CD would take it again
    objects: [{<<: *ready, metadata: {<<: *in, name: oldest, creationTimestamp: 2027-01-01T00:00:00Z, annotations: {argocd.argoproj.io/tracking-id: shop}}}]
    expect: {oldest: hold gitops}
  - name: only the chosen namespaces are looked at
    params: {namespaces: ['cattle-*']}
    objects: [{<<: *ready, metadata: {<<: *in, name: theirs, namespace: cattle-system}}]
    expect: {oldest: skip not-selected, theirs: skip not-selected}
  - name: Helm would take it again
    objects: [{<<: *ready, metadata: {<<: *in, name: oldest, creationTimestamp: 2027-01-01T00:00:00Z, annotations: {meta.helm.sh/release-name: shop}}}]
    expect: {oldest: hold deployed}
  - name: a deploy tool's mark against deletion wins over the opt-in
    objects: [{<<: *ready, metadata: {<<: *in, name: oldest, creationTimestamp: 2027-01-01T00:00:00Z, annotations: {helm.sh/resource-policy: keep}}}]
    expect: {oldest: hold never-delete}
