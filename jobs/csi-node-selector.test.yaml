apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &node {apiVersion: v1, kind: Node}
  - &pod {apiVersion: v1, kind: Pod}
  - &meta {name: controller, namespace: csi, labels: {app: csi-controller}}
  - &controller {<<: *pod, metadata: *meta, spec: {nodeName: leaving}}
  - &stranded {<<: *pod, metadata: {<<: *meta, name: stranded}, spec: {nodeName: outside}}
  - &user
    <<: *pod
    metadata: {name: user, namespace: shop}
    spec: {nodeName: leaving, volumes: &volumes [{name: data, persistentVolumeClaim: {claimName: data}}]}
  - &claim
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: shop}
    spec: {volumeName: disk}
    status: {phase: Bound}
  - &volume {apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {csi: {driver: nfs.csi.k8s.io}}}
given:
  at: 2027-01-10T12:00:00Z
  params: {label: csi, nodeSelector: {pool: storage}, driverNamespace: csi}
  objects:
    - {<<: *node, metadata: {name: serving, labels: {pool: storage, csi: ""}}}
    - {<<: *node, metadata: {name: leaving, labels: {csi: ""}}}
    - {<<: *node, metadata: {name: outside}}
    - *controller
cases:
  - name: the label follows the selector, and the controller stays on a node that is about to get it
    objects:
      - {<<: *node, metadata: {name: joining, labels: {pool: storage}}}
      - {<<: *controller, spec: {nodeName: joining}}
    expect:
      joining: {verdict: act, rule: selected}
      leaving: {verdict: act, rule: no-longer-selected}
      serving: skip
      outside: skip
      controller: skip

  - name: a mounted volume holds the label, and only where there is one
    related:
      - *user
      - {<<: *user, metadata: {name: other, namespace: shop}, spec: {nodeName: outside, volumes: *volumes}}
      - *claim
      - *volume
    expect: {leaving: hold volume-in-use, outside: skip}

  - name: so does an inline volume
    related: [{<<: *user, spec: {nodeName: leaving, volumes: [{name: data, csi: {driver: nfs.csi.k8s.io}}]}}]
    expect: {leaving: hold volume-in-use}

  - name: so does a pod that has ended and is being deleted, until it is gone
    related:
      - {<<: *user, metadata: {name: user, namespace: shop, deletionTimestamp: 2027-01-10T10:00:00Z}, status: {phase: Succeeded}}
      - *claim
      - *volume
    expect: {leaving: hold volume-in-use}

  - name: a pod that has ended gets a minute to unmount, from the end of its last container
    related:
      - &ended
        <<: *user
        status:
          phase: Succeeded
          containerStatuses: [{state: {terminated: {finishedAt: 2027-01-10T11:00:00Z}}}]
          initContainerStatuses: [{state: {terminated: {finishedAt: 2027-01-10T11:59:01Z}}}]
      - *claim
      - *volume
    expect: {leaving: hold volume-unmounting}

  - name: after that minute it holds nothing
    at: 2027-01-10T12:00:01Z
    related: [*ended, *claim, *volume]
    expect: {leaving: act}

  - name: a pod whose containers never ran gets the minute from its last change
    related:
      - <<: *user
        status:
          phase: Failed
          containerStatuses: [{state: {terminated: {finishedAt: null}}}]
          conditions: [{type: Ready, status: "False", lastTransitionTime: 2027-01-10T11:59:30Z}]
      - *claim
      - *volume
    expect: {leaving: hold volume-unmounting}

  - name: one that no kubelet ever took up has nothing to unmount
    related: [{<<: *user, status: {phase: Failed}}, *claim, *volume]
    expect: {leaving: act}

  - name: an ended pod's missing claim may be the driver's
    related: [*ended]
    expect: {leaving: hold volume-unmounting}

  - name: but only for that minute
    at: 2027-01-10T12:00:01Z
    related: [*ended]
    expect: {leaving: act}

  - name: an ended pod with another driver's volume holds nothing
    related: [*ended, *claim, {<<: *volume, spec: {csi: {driver: other.example.test}}}]
    expect: {leaving: act}

  - name: nor does a live one
    related: [*user, *claim, {<<: *volume, spec: {csi: {driver: other.example.test}}}]
    expect: {leaving: act}

  - name: a missing claim may be the driver's
    related: [*user]
    expect: {leaving: hold claim-unknown}

  - name: a pending claim keeps the controller where it is
    related:
      - *stranded
      - {<<: *claim, spec: {storageClassName: nfs}, status: {phase: Pending}}
      - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: nfs}, provisioner: nfs.csi.k8s.io}
    expect: {leaving: hold claim-pending, stranded: hold claim-pending}

  - name: so does a snapshot that is not ready
    related:
      - *stranded
      - *claim
      - *volume
      - apiVersion: snapshot.storage.k8s.io/v1
        kind: VolumeSnapshot
        metadata: {name: nightly, namespace: shop}
        spec: {source: {persistentVolumeClaimName: data}}
    expect: {leaving: hold snapshot-pending, stranded: hold snapshot-pending}

  - name: with no live controller, labelled nodes are reported
    objects: [{<<: *controller, status: {phase: Failed}}]
    expect: {serving: report controller-not-found, outside: skip, leaving: act}

  - name: only a live controller is evicted from a node without the label
    objects:
      - *stranded
      - {<<: *stranded, metadata: {<<: *meta, name: finished}, status: {phase: Failed}}
      - {<<: *stranded, metadata: {<<: *meta, name: unscheduled}, spec: {}}
      - {<<: *stranded, metadata: {<<: *meta, name: neighbour, labels: {app: webhook}}}
      - {<<: *stranded, metadata: {<<: *meta, name: namesake, namespace: shop}}
    expect:
      stranded: {verdict: act, action: evict}
      controller: skip
      finished: skip
      unscheduled: skip
      neighbour: skip not-selected
      namesake: skip not-selected
      leaving: act
